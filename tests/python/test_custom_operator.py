import runpy

import torch


def test_a_compiled_function_is_an_operator_of_pytorch(examples, capsys):
    glu = runpy.run_path(f"{examples}/python/custom_operator.py", run_name="__main__")["glu"]
    assert capsys.readouterr().out == f"3.0 {[[0.5] * 3] * 2}\n"

    torch.manual_seed(0)
    x, y = torch.randn(5, 19, requires_grad=True), torch.randn(19, 5, requires_grad=True)
    torch.library.opcheck(glu, (x, y.detach().T.requires_grad_()))
    ours, theirs = glu(x, y.T), x * y.T.sigmoid()
    torch.testing.assert_close(ours, theirs)
    torch.testing.assert_close(
        *(torch.autograd.grad(z.square().sum(), (x, y)) for z in (ours, theirs))
    )
