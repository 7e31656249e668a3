"""ONNX's files, graphs and errors. Its operators have a file of their own."""

import copy
import os
import pickle
import re

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from onnx.external_data_helper import set_external_data
from onnx.reference import ReferenceEvaluator
from onnx_graphs import assert_close, by_runtime

import relaxjit

RNG = np.random.default_rng(0)
X, W = RNG.normal(size=(3, 80)).astype("float32"), RNG.normal(size=(70, 80)).astype("float32")
Y = np.maximum(X @ W.T, 0)[..., None]


def parse(text, opset=18):
    return onnx.parser.parse_model(
        f'<ir_version: 10, opset_import: ["" : {opset}, "own" : 1]>\n{text}'
    )


def compiled(model, **options):
    return relaxjit.from_onnx(model, threads=1, **options)


def assert_agrees(model, *calls):
    ours = compiled(model)
    for arguments in calls:
        feeds = {
            each.name: np.asarray(x) for each, x in zip(model.graph.input, arguments, strict=True)
        }
        results = ours(**feeds)
        results = results if isinstance(results, tuple) else [results]
        for got, wanted in zip(results, by_runtime(model, feeds), strict=True):
            assert_close(got, wanted, str(feeds))


@pytest.fixture
def dense():
    model = parse("""
        dense (float[batch, 80] x) => (float[batch, 70, 1] y)
        <int64[1] axes = {2}, float low = {0.0}> {
            product = Gemm<transB = 1>(x, "fc.weight")
            clipped = Clip(product, low)
            y = Unsqueeze(clipped, axes)
        }""")
    model.graph.initializer.append(numpy_helper.from_array(W, "fc.weight"))
    return model


def save_with_external_data(model, path, location, offset=0):
    """Leaves it to the caller to write the data."""
    set_external_data(model.graph.initializer[-1], "unchecked", offset, W.nbytes)
    model.graph.initializer[-1].external_data[0].value = location
    model.graph.initializer[-1].ClearField("raw_data")
    path.write_bytes(model.SerializeToString())
    return path


# Files


@pytest.mark.parametrize("shift", range(4))
def test_a_files_weights_are_bound_however_they_are_aligned(dense, tmp_path, shift):
    dense.producer_name = "p" * (1 + shift)
    onnx.save(dense, tmp_path / "dense.onnx")
    ours = compiled(tmp_path / "dense.onnx")
    assert (ours["main"].inputs, ours["main"].weights) == (("x",), ("fc_weight",))
    assert_close(ours(x=X), Y)
    assert_close(ours(X[:1]), Y[:1])
    ours.bind({"fc.weight": W * 0})
    assert not ours(X).any()


def test_shapes_fix_inputs(dense):
    before = dense.SerializeToString()
    ours = compiled(dense, shapes={"x": (3, 80)})
    assert_close(ours(X), Y)
    assert dense.SerializeToString() == before
    with pytest.raises(ValueError, match="x"):
        ours(X[:1])
    with pytest.raises(ValueError, match="no input named z"):
        compiled(dense, shapes={"z": (1,)})


def test_keywords_may_be_onnxs_names():
    model = parse(
        'g (float[n] "past.0.key", float[n] "0") => (float[n] y) { y = Sub("0", "past.0.key") }'
    )
    ours = compiled(model)
    assert ours["main"].inputs == ("past_0_key", "input_0")
    assert_close(ours(**{"0": X[0], "past.0.key": X[1]}), X[0] - X[1])


def test_bounds_name_onnxs_dimensions(dense):
    ours = compiled(dense, bounds={"batch": 2})
    assert_close(ours(X[:2]), Y[:2])
    with pytest.raises(ValueError, match="batch"):
        ours(X)


def test_the_weights_are_saved_beside_the_text(dense, tmp_path):
    ours = compiled(dense)
    relaxjit.export(ours, tmp_path)
    assert (tmp_path / "model.py").stat().st_size < W.nbytes / 4
    again = relaxjit.compile(tmp_path / "model.py", threads=1)
    again.bind(tmp_path / "weights.safetensors")
    for each in again, pickle.loads(pickle.dumps(ours)), copy.copy(ours):
        assert_close(each(X), Y)


def test_the_cache_serves_other_weights_but_not_other_constants(dense, tmp_path):
    config = {"relaxjit.cache": tmp_path}
    assert_close(compiled(dense, config=config)(X), Y)
    entries = set(tmp_path.rglob("*"))
    dense.graph.initializer[-1].CopyFrom(numpy_helper.from_array(W * 2, "fc.weight"))
    assert_close(compiled(dense, config=config)(X), Y * 2)
    assert set(tmp_path.rglob("*")) == entries
    dense.graph.initializer[1].float_data[0] = 1
    assert_close(compiled(dense, config=config)(X), np.maximum(Y * 2, 1))


@pytest.mark.parametrize("offset", [0, 4096, 3])
def test_external_data(dense, tmp_path, offset):
    (tmp_path / "data").mkdir()
    (tmp_path / "data" / "w.bin").write_bytes(bytes(offset) + W.tobytes())
    path = save_with_external_data(dense, tmp_path / "m.onnx", "data/w.bin", offset)
    assert_close(relaxjit.compile(path, threads=1)(X), Y)
    with pytest.raises(OSError, match="no folder to find it in"):
        compiled(dense)


def test_external_data_through_links_as_in_a_hubs_cache(dense, tmp_path):
    blobs, snapshot = tmp_path / "blobs", tmp_path / "snapshots" / "main"
    blobs.mkdir()
    snapshot.mkdir(parents=True)
    save_with_external_data(dense, blobs / "1", "model.onnx_data")
    (blobs / "2").write_bytes(W.tobytes())
    (snapshot / "model.onnx").symlink_to("../../blobs/1")
    (snapshot / "model.onnx_data").symlink_to("../../blobs/2")
    assert_close(compiled(snapshot / "model.onnx")(X), Y)


@pytest.mark.parametrize(
    ("location", "message"),
    [
        ("../w.bin", "outside the model's folder"),
        ("{}/w.bin", "outside the model's folder"),
        ("link", "outside the model's folder"),
        ("missing", "No such file"),
        ("pipe", "not a regular file"),
        ("short", "goes past the end of short"),
    ],
)
def test_bad_external_data(dense, tmp_path, location, message):
    folder = tmp_path / "model"
    folder.mkdir()
    (tmp_path / "w.bin").write_bytes(W.tobytes())
    (folder / "link").symlink_to("../w.bin")
    (folder / "short").write_bytes(W.tobytes()[:-1])
    os.mkfifo(folder / "pipe")
    with pytest.raises(OSError, match=message):
        compiled(save_with_external_data(dense, folder / "m.onnx", location.format(tmp_path)))


def test_a_mapped_file_that_is_rewritten_is_not_read_again(dense, tmp_path):
    (tmp_path / "w.bin").write_bytes(W.tobytes())
    ours = compiled(save_with_external_data(dense, tmp_path / "m.onnx", "w.bin"))
    (tmp_path / "w.bin").write_bytes(b"")
    assert_close(ours(X), Y)
    assert_close(copy.copy(ours)(X), Y)
    for use in pickle.dumps, lambda m: relaxjit.export(m, tmp_path), lambda m: m.bind({}):
        with pytest.raises(ValueError, match=r"w\.bin has changed"):
            use(ours)


def nested(depth):
    """Graphs inside attributes inside nodes, which protobuf's own writer would refuse."""
    graph = b""
    for tag in b"\x32\x2a\x0a" * depth + b"\x3a":
        size = bytes([len(graph) & 127 | 128, len(graph) >> 7 & 127 | 128, len(graph) >> 14])
        graph = bytes([tag]) + size + graph
    return graph


def test_damaged_files(dense, tmp_path):
    whole = dense.SerializeToString()
    dense.graph.initializer[-1].dims[0] += 1
    cases = {
        whole[: len(whole) // 2]: "damaged, or is not ONNX: a field goes past the end",
        b"": "it has no graph",
        b"<!DOCTYPE html>": "is not ONNX",
        b"version https://git-lfs.github.com/spec/v1\n": "Git LFS pointer",
        nested(20000): "nested past the limit",
        dense.SerializeToString(): r"the tensor fc\.weight needs 22720 bytes, but has 22400",
    }
    for content, message in cases.items():
        (tmp_path / "bad.onnx").write_bytes(content)
        with pytest.raises(OSError, match=message):
            compiled(tmp_path / "bad.onnx")


def test_listed_and_sparse_tensors():
    model = parse("g () => (float16[2] a, bool[2] b, uint64[1] c, double[1] d, float[2,3] e) {}")
    arrays = np.float16([1.5, -2]), np.array([True, False]), np.uint64([2**63 + 1]), np.array([0.1])
    for name, array in zip("abcd", arrays, strict=True):
        element = helper.np_dtype_to_tensor_dtype(array.dtype)
        model.graph.initializer.append(helper.make_tensor(name, element, array.shape, array))
    values = numpy_helper.from_array(np.float32([5, 6]), "e")
    indices = numpy_helper.from_array(np.array([1, 5]))
    model.graph.sparse_initializer.append(helper.make_sparse_tensor(values, indices, [2, 3]))
    wanted = *arrays, np.float32([[0, 5, 0], [0, 0, 6]])
    for got, array in zip(compiled(model)(), wanted, strict=True):
        assert_close(got, array)


# Errors


def test_every_unsupported_node_is_listed_by_its_name():
    model = parse("""
        g (float[2, 3] x, bool[2] flags) => (float y) {
            ["/a/odd"] a = own.Odd(x)
            ["/b/after"] b = Relu<slope = 2.0>(a)
            ["/c/pad"] c = Pad<mode = "area", pads = [0, 0, 0, 0]>(x)
            ["/d/norm"] d = LayerNormalization<stash_type = 16>(x, x)
            e = Cast<to = 17>(x)
            ["/f/fine"] f = Neg(e)
            ["/g/if"] y = If(flags)<
                then_branch = t () => (float z) { ["/g/inner"] z = StringNormalizer(x) },
                else_branch = e () => (float z) { z = Identity(x) }>
        }""")
    with pytest.raises(ValueError, match="error") as refusal:
        compiled(model)
    assert str(refusal.value).replace("<ModelProto>: ", "").splitlines() == [
        "node /a/odd: error: the operator own.Odd is not supported",
        "node /b/after: error: the attribute slope of Relu is not supported",
        "node /g/inner: error: the operator StringNormalizer is not supported",
        'node /c/pad: error: mode "area" is not one of constant, reflect, edge and wrap',
        "node /d/norm: error: the attribute stash_type=16 is not supported here",
        "the Cast node that gives e: error: the element type float8e4m3fn is not supported",
        "node /g/if: error: a condition must have one element",
    ]


def test_a_fault_names_its_node():
    ours = compiled(
        parse("""
        g (float[n] x, float[m] w, int64[k] i) => (float[k] y) {
            ["/layer/Add"] sum = Add(x, w)
            ["/layer/Gather"] y = Gather(sum, i)
        }""")
    )
    with pytest.raises(ValueError, match=r"node /layer/Add.*3 and 2"):
        ours(X[0, :3], X[0, :2], np.array([0]))
    with pytest.raises(ValueError, match="node /layer/Gather"):
        ours(X[0, :3], X[0, :3], np.array([3]))


def test_functions_that_never_end_are_refused():
    model = parse("""
        g (float x) => (float y) { y = own.Again(x) }
        <domain: "own", opset_import: ["own" : 1]> Again (x) => (y) { y = own.Again(x) }""")
    with pytest.raises(ValueError, match="nested too deeply"):
        compiled(model)


# Graphs


def test_arithmetic_on_shapes_takes_no_kernel(tmp_path):
    model = parse("""
        g (float[n, m, 6] x) => (float y)
        <int64 zero = {0}, int64 two = {2}, int64[1] first = {0}, int64[1] rest = {-1}> {
            shape = Shape(x)
            n = Gather(shape, zero)
            depth = Gather(shape, two)
            half = Div(depth, two)
            twice = Mul(n, two)
            a = Unsqueeze(twice, first)
            b = Unsqueeze(half, first)
            sizes = Concat<axis = 0>(a, rest, b)
            z = Reshape(x, sizes)
            real = Cast<to = 1>(depth)
            root = Sqrt(real)
            y = Div(z, root)
        }""")
    assert_agrees(model, [X[:2, :30].reshape(2, 5, 6).copy()])
    relaxjit.export(compiled(model), tmp_path)
    text = (tmp_path / "model.py").read_text()
    assert re.findall(r"= R\.(\w+)\(", text) == ["reshape", "divide"]
    assert "(n * 2, m, 3)" in text


def test_a_long_chain_of_sizes_stays_short():
    steps = "".join(
        f"""p{i} = MaxPool<kernel_shape = [2], strides = [2], pads = [1, 1], ceil_mode = 1>(x{i})
        cut{i} = Slice(p{i}, start, end, axis)
        x{i + 1} = Concat<axis = 2>(cut{i}, p{i})
        """
        for i in range(24)
    )
    model = parse(f"""
        g (float[1, 1, n] x0) => (float[1, 1, m] x24)
        <int64[1] start = {{-5}}, int64[1] end = {{-1}}, int64[1] axis = {{2}}> {{ {steps} }}""")
    assert_agrees(model, [X[None, :1]], [X[None, :1, :3]])


def test_nested_choices_of_what_was_gathered_compile():
    steps = "".join(
        f"""high{i} = Max(x, g{i})
        small{i} = Less(high{i}, g{i})
        g{i + 1} = Where(small{i}, g{i}, high{i})
        """
        for i in range(3)
    )
    model = parse(f"""
        g (float[80] x, float[70, 80] w, int64 i) => (float[80] g3) {{
            g0 = Gather(w, i)
            {steps}
        }}""")
    assert_agrees(model, [X[0], W, -3])


def test_nodes_in_any_order_but_a_circle():
    text = """
        g (float[n] x, bool flag) => (float[n] y) {
            y = If(flag)<then_branch = t () => (float[n] z) { z = Add(b, a) },
                         else_branch = e () => (float[n] z) { z = Identity(x) }>
            b = Exp(a)
            a = Neg(%s)
        }"""
    assert_agrees(parse(text % "x"), [X[0], True])
    with pytest.raises(ValueError, match="no input, initializer or earlier node gives"):
        compiled(parse(text % "b"))


def test_functions_take_attributes_and_have_defaults():
    model = parse("""
        g (float[n] x) => (float[n] a, float[n] b) {
            a = own.Twice<slope = 0.5>(x)
            b = own.Twice(x)
        }
        <domain: "own", opset_import: ["" : 18, "own" : 1]>
        Twice <slope: float = 3.0> (x) => (y) {
            once = own.Leak<rate: float = @slope>(x)
            y = own.Leak(once)
        }
        <domain: "own", opset_import: ["" : 18]>
        Leak <rate> (x, unused) => (y) { y = LeakyRelu<alpha: float = @rate>(x) }""")
    for got, slope in zip(compiled(model)(X[0]), (0.5, 3), strict=True):
        assert_close(got, np.where(X[0] > 0, X[0], X[0] * np.float32(slope * 0.01)))


def test_branches():
    model = parse("""
        g (float[n] x, bool flag) => (float[m] y, int64[1] size) {
            shape = Shape(x)
            y, size = If(flag)<
                then_branch = t () => (float[m] z, int64[1] s) <float[2] w = {1, 2}> {
                    z = Concat<axis = 0>(x, w)
                    s = Shape(z)
                },
                else_branch = e () => (float[m] z, int64[1] s) {
                    z = Neg(x)
                    s = Identity(shape)
                }>
        }""")
    assert_agrees(model, [X[0, :3], True], [X[0, :5], False], [X[0, :0], True])


LOOP = """
    g (float[n] x, int64 most, bool starts) => (float[n] sum, float[m] grown, float[t, n] sums)
    <float[1] w = {0.5}, float limit = {20}> {
        sum, grown, sums = Loop(most, %s, x, x)<body =
            turn (int64 i, bool go, float[n] a, float[k] b)
            => (bool again, float[n] c, float[l] d, float[n] row) {
                step = Cast<to = 1>(i)
                scaled = Mul(step, w)
                c = Add(a, scaled)
                d = Concat<axis = 0>(b, scaled)
                row = Mul(c, x)
                total = ReduceSum<keepdims = 0>(d)
                again = %s
            }>
    }"""


@pytest.mark.parametrize(
    ("start", "again"), [("starts", "Less(total, limit)"), ('""', "Identity(go)")]
)
def test_loops(start, again):
    calls = [X[0, :3], 4, True], [X[0, :1], 1000, True], [X[0, :5], 1, True]
    model = parse(LOOP % (start, again))
    assert_agrees(model, *calls)
    total, grown, sums = compiled(model)(X[0], np.array(0), np.array(True))
    assert (total == X[0]).all() and (grown == X[0]).all() and sums.shape == (0, 80)


def test_loops_inside_loops_with_rows_that_data_sizes():
    model = parse("""
        g (int64 n, float[k] x) => (float[t, u, v] y) <int64[1] zero = {0}> {
            y = Loop(n, "")<body = outer (int64 i, bool go) => (bool again, float[u, v] rows) {
                again = Identity(go)
                rows = Loop(n, "")<body = inner (int64 j, bool on) => (bool more, float[v] row) {
                    more = Identity(on)
                    end = Unsqueeze(n, zero)
                    part = Slice(x, zero, end)
                    both = Mul(i, j)
                    real = Cast<to = 1>(both)
                    row = Add(part, real)
                }>
            }>
        }""")
    assert_agrees(model, [3, X[0]], [1, X[0, :2]])


def test_scans():
    model = parse("""
        g (float[k] start, float[k, t] a, float[t, k] b) => (float[k] last, float[k, t] all) {
            last, all = Scan<num_scan_inputs = 2, scan_input_axes = [-1, 0],
                scan_input_directions = [0, 1], scan_output_axes = [1],
                scan_output_directions = [1],
                body = turn (float[k] s, float[k] p, float[k] q) => (float[k] next, float[k] row) {
                    product = Mul(s, p)
                    next = Add(product, q)
                    row = Neg(next)
                }>(start, a, b)
        }""")
    assert_agrees(model, *([X[:, 0].copy(), X[:, :t].copy(), W[:t, :3].copy()] for t in (1, 6)))


def test_sequences_and_optionals():
    model = parse("""
        g (float[3, n] x, int64 i) => (float[m, n] y, int64 count, float[n] picked, bool has)
        <int64 two = {2}, int64 last = {-1}, bool yes = {1}> {
            rows = SplitToSequence<keepdims = 0>(x)
            fewer = SequenceErase(rows)
            more = Loop(two, yes, fewer)<body =
                turn (int64 k, bool go, seq(float[n]) s) => (bool again, seq(float[n]) t) {
                    again = Identity(go)
                    item = SequenceAt(s, k)
                    t = SequenceInsert(s, item, last)
                }>
            mapped = SequenceMap<body = f (float[n] a) => (float[n] b) { b = Neg(a) }>(more)
            y = ConcatFromSequence<axis = 0, new_axis = 1>(mapped)
            count = SequenceLength(mapped)
            picked = SequenceAt(rows, i)
            none = Optional<type = float[1]>()
            has = OptionalHasElement(none)
        }""")
    assert_agrees(model, [X, 1], [X[:, :1].copy(), -1])


def test_random_numbers_follow_their_distributions():
    model = parse("""
        g (float[n] x) => (float[n] normal, float[n] even, float[n] flips) {
            normal = RandomNormalLike<mean = 2.0, scale = 0.5>(x)
            even = RandomUniformLike<low = -1.0, high = 3.0, seed = 1.5>(x)
            flips = Bernoulli(x)
        }""")
    ours, x = compiled(model), np.full(20000, 0.25, "float32")
    normal, even, flips = ours(x)
    found = normal.mean(), normal.std(), even.min(), even.max(), even.mean(), flips.mean()
    np.testing.assert_allclose(found, [2, 0.5, -1, 3, 1, 0.25], atol=0.03)
    assert (ours(x)[0] != normal).any()


def test_the_command_takes_a_model(dense, run, tmp_path):
    onnx.save(dense, tmp_path / "dense.onnx")
    np.savez(tmp_path / "x.npz", x=X)
    run("relaxjit", "run", "dense.onnx", "--inputs=x.npz", "--output=y.npz")
    (got,) = np.load(tmp_path / "y.npz").values()
    assert_close(got, ReferenceEvaluator(dense).run(None, {"x": X})[0])
    assert "the Gemm node that gives product" in run("relaxjit", "explain", "dense.onnx")
