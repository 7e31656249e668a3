"""For each rank: an MLP and a decoder, split among the ranks, give what they give whole.

usage: networks.py TARGET
"""

import sys

import numpy as np

import relaxjit

WIDTH, HEADS, FEATURES, HIDDEN, VOCABULARY, LAYERS = 16, 6, 4, 24, 30, 2
world = relaxjit.world()

# Each weight's shape, and the axis along which it is split.
MLP = {"up": ((HIDDEN, WIDTH), 0), "down": ((WIDTH, HIDDEN), 1)}
LAYER = dict.fromkeys("qkv", ((HEADS * FEATURES, WIDTH), 0))
LAYER |= {"o": ((WIDTH, HEADS * FEATURES), 1), **MLP}
DECODER = {f"{name}{i}": each for i in range(LAYERS) for name, each in LAYER.items()}
DECODER |= {"head": ((VOCABULARY, WIDTH), 0)}


def linear(x, weight):
    return f"R.matmul({x}, R.permute_dims({weight}))"


def mlp(ranks, layer=""):
    part = linear(f"R.nn.silu({linear('x', f'up{layer}')})", f"down{layer}")
    return [f"x = R.add(x, {summed(part, ranks)})"]


def summed(part, ranks):
    return f"R.ccl.allreduce({part})" if ranks > 1 else part


def decoder(ranks):
    lines, heads = [], HEADS // ranks
    for i in range(LAYERS):
        split = [f"R.reshape({linear('x', f'{w}{i}')}, [1, n, {heads}, {FEATURES}])" for w in "qkv"]
        lines += [f"a = R.nn.attention({', '.join(split)}, causal_mask='TopLeft')"]
        part = linear(f"R.reshape(a, [n, {heads * FEATURES}])", f"o{i}")
        lines += [f"x = R.add(x, {summed(part, ranks)})", *mlp(ranks, i)]
    lines += [f"x = R.permute_dims({linear('x', 'head')})"]
    return lines + [f"x = R.ccl.allgather(x, {ranks})"] * (ranks > 1)


def compiled(body, weights, ranks, target):
    random, shares = np.random.default_rng(0), {}
    for name, (shape, axis) in weights.items():
        whole = random.normal(0, 0.3, shape).astype(np.float32)
        shares[name] = np.split(whole, ranks, axis)[world.rank % ranks].copy()
    parameters = "".join(f", {name}: R.Tensor({x.shape}, 'float32')" for name, x in shares.items())
    lines = ["R.func_attr({'num_input': 1})", "n = T.int64()", *body(ranks), "return x"]
    text = f"@R.function\ndef main(x: R.Tensor(('n', {WIDTH}), 'float32'){parameters}):\n"
    text += "".join(f"    {line}\n" for line in lines)
    module = relaxjit.compile(text, target=target, threads=1, bounds={"n": 80})
    module.bind(shares)
    return module


inputs = [np.random.default_rng(n).normal(size=(n, WIDTH)).astype(np.float32) for n in (1, 70, 1)]
for body, weights in (mlp, MLP), (decoder, DECODER):
    split = compiled(body, weights, world.size, sys.argv[1])
    results = [split(x) for x in inputs]
    assert len(set(world.share(b"".join(x.tobytes() for x in results)))) == 1
    if world.rank == 0:
        whole = compiled(body, weights, 1, "cpu")
        for x, found in zip(inputs, results, strict=True):
            np.testing.assert_allclose(found, whole(x), rtol=1e-4, atol=1e-4)
        print(body.__name__)
