# from tvm.script import ir as I
# from tvm.script import tirx as T
# from tvm.tirx.layout import Axis
# from tvm.script import relax as R

@I.ir_module
class Module:
    @T.prim_func(private=True, s_tir=True)
    def add(lv: T.Buffer((T.int64(8), T.int64(16), T.int64(24), T.int64(24)), "float32"), lv1: T.Buffer((T.int64(1), T.int64(16), T.int64(1), T.int64(1)), "float32"), T_add: T.Buffer((T.int64(8), T.int64(16), T.int64(24), T.int64(24)), "float32")):
        T.func_attr({"tirx.noalias": True})
        # with T.sblock("root"):
        for ax0, ax1, ax2, ax3 in T.grid(T.int64(8), T.int64(16), T.int64(24), T.int64(24)):
            with T.sblock("T_add"):
                v_ax0, v_ax1, v_ax2, v_ax3 = T.axis.remap("SSSS", [ax0, ax1, ax2, ax3])
                T.reads(lv[v_ax0, v_ax1, v_ax2, v_ax3], lv1[T.int64(0), v_ax1, T.int64(0), T.int64(0)])
                T.writes(T_add[v_ax0, v_ax1, v_ax2, v_ax3])
                T_add[v_ax0, v_ax1, v_ax2, v_ax3] = lv[v_ax0, v_ax1, v_ax2, v_ax3] + lv1[T.int64(0), v_ax1, T.int64(0), T.int64(0)]

    @T.prim_func(private=True, s_tir=True)
    def add1(lv8: T.Buffer((T.int64(8), T.int64(16), T.int64(12), T.int64(12)), "float32"), lv9: T.Buffer((T.int64(1), T.int64(16), T.int64(1), T.int64(1)), "float32"), T_add: T.Buffer((T.int64(8), T.int64(16), T.int64(12), T.int64(12)), "float32")):
        T.func_attr({"tirx.noalias": True})
        # with T.sblock("root"):
        for ax0, ax1, ax2, ax3 in T.grid(T.int64(8), T.int64(16), T.int64(12), T.int64(12)):
            with T.sblock("T_add"):
                v_ax0, v_ax1, v_ax2, v_ax3 = T.axis.remap("SSSS", [ax0, ax1, ax2, ax3])
                T.reads(lv8[v_ax0, v_ax1, v_ax2, v_ax3], lv9[T.int64(0), v_ax1, T.int64(0), T.int64(0)])
                T.writes(T_add[v_ax0, v_ax1, v_ax2, v_ax3])
                T_add[v_ax0, v_ax1, v_ax2, v_ax3] = lv8[v_ax0, v_ax1, v_ax2, v_ax3] + lv9[T.int64(0), v_ax1, T.int64(0), T.int64(0)]

    @T.prim_func(private=True, s_tir=True)
    def add2(lv16: T.Buffer((T.int64(8), T.int64(32), T.int64(6), T.int64(6)), "float32"), lv17: T.Buffer((T.int64(1), T.int64(32), T.int64(1), T.int64(1)), "float32"), T_add: T.Buffer((T.int64(8), T.int64(32), T.int64(6), T.int64(6)), "float32")):
        T.func_attr({"tirx.noalias": True})
        # with T.sblock("root"):
        for ax0, ax1, ax2, ax3 in T.grid(T.int64(8), T.int64(32), T.int64(6), T.int64(6)):
            with T.sblock("T_add"):
                v_ax0, v_ax1, v_ax2, v_ax3 = T.axis.remap("SSSS", [ax0, ax1, ax2, ax3])
                T.reads(lv16[v_ax0, v_ax1, v_ax2, v_ax3], lv17[T.int64(0), v_ax1, T.int64(0), T.int64(0)])
                T.writes(T_add[v_ax0, v_ax1, v_ax2, v_ax3])
                T_add[v_ax0, v_ax1, v_ax2, v_ax3] = lv16[v_ax0, v_ax1, v_ax2, v_ax3] + lv17[T.int64(0), v_ax1, T.int64(0), T.int64(0)]

    @T.prim_func(private=True, s_tir=True)
    def add3(p_head_bias: T.Buffer((T.int64(4),), "float32"), lv22: T.Buffer((T.int64(8), T.int64(4)), "float32"), T_add: T.Buffer((T.int64(8), T.int64(4)), "float32")):
        T.func_attr({"tirx.noalias": True})
        # with T.sblock("root"):
        for ax0, ax1 in T.grid(T.int64(8), T.int64(4)):
            with T.sblock("T_add"):
                v_ax0, v_ax1 = T.axis.remap("SS", [ax0, ax1])
                T.reads(p_head_bias[v_ax1], lv22[v_ax0, v_ax1])
                T.writes(T_add[v_ax0, v_ax1])
                T_add[v_ax0, v_ax1] = p_head_bias[v_ax1] + lv22[v_ax0, v_ax1]

    @T.prim_func(private=True, s_tir=True)
    def argmax(lv23: T.Buffer((T.int64(8), T.int64(4)), "float32"), lv23_red: T.Buffer((T.int64(8),), "int64")):
        T.func_attr({"tirx.noalias": True})
        # with T.sblock("root"):
        lv23_red_temp_v0 = T.sblock_alloc_buffer((T.int64(8),), "int64")
        lv23_red_temp_v1 = T.sblock_alloc_buffer((T.int64(8),))
        for ax0, k1 in T.grid(T.int64(8), T.int64(4)):
            with T.sblock("lv23_red_temp"):
                v_ax0, v_k1 = T.axis.remap("SR", [ax0, k1])
                T.reads(lv23[v_ax0, v_k1])
                T.writes(lv23_red_temp_v0[v_ax0], lv23_red_temp_v1[v_ax0])
                with T.init():
                    lv23_red_temp_v0[v_ax0] = T.int64(-1)
                    lv23_red_temp_v1[v_ax0] = T.float32(-340282346638528859811704183484516925440.0)
                v_lv23_red_temp_v0: T.let[T.int64] = T.Select(lv23_red_temp_v1[v_ax0] > lv23[v_ax0, v_k1] or lv23_red_temp_v1[v_ax0] == lv23[v_ax0, v_k1] and lv23_red_temp_v0[v_ax0] < v_k1, lv23_red_temp_v0[v_ax0], v_k1)
                v_lv23_red_temp_v1: T.let[T.float32] = T.Select(lv23_red_temp_v1[v_ax0] > lv23[v_ax0, v_k1], lv23_red_temp_v1[v_ax0], lv23[v_ax0, v_k1])
                lv23_red_temp_v0[v_ax0] = v_lv23_red_temp_v0
                lv23_red_temp_v1[v_ax0] = v_lv23_red_temp_v1
        for ax0 in range(T.int64(8)):
            with T.sblock("lv23_red"):
                v_ax0 = T.axis.spatial(T.int64(8), ax0)
                T.reads(lv23_red_temp_v0[v_ax0])
                T.writes(lv23_red[v_ax0])
                lv23_red[v_ax0] = lv23_red_temp_v0[v_ax0]

    @T.prim_func(private=True, s_tir=True)
    def conv2d(images: T.Buffer((T.int64(8), T.int64(1), T.int64(24), T.int64(24)), "float32"), p_conv1_weight: T.Buffer((T.int64(16), T.int64(1), T.int64(3), T.int64(3)), "float32"), conv2d_nchw: T.Buffer((T.int64(8), T.int64(16), T.int64(24), T.int64(24)), "float32")):
        T.func_attr({"tirx.noalias": True})
        # with T.sblock("root"):
        pad_temp = T.sblock_alloc_buffer((T.int64(8), T.int64(1), T.int64(26), T.int64(26)))
        for i0, i1, i2, i3 in T.grid(T.int64(8), T.int64(1), T.int64(26), T.int64(26)):
            with T.sblock("pad_temp"):
                v_i0, v_i1, v_i2, v_i3 = T.axis.remap("SSSS", [i0, i1, i2, i3])
                T.reads(images[v_i0, v_i1, v_i2 - T.int64(1), v_i3 - T.int64(1)])
                T.writes(pad_temp[v_i0, v_i1, v_i2, v_i3])
                pad_temp[v_i0, v_i1, v_i2, v_i3] = T.if_then_else(T.int64(1) <= v_i2 and v_i2 < T.int64(25) and T.int64(1) <= v_i3 and v_i3 < T.int64(25), images[v_i0, v_i1, v_i2 - T.int64(1), v_i3 - T.int64(1)], T.float32(0.0))
        for nn, ff, yy, xx, rc, ry, rx in T.grid(T.int64(8), T.int64(16), T.int64(24), T.int64(24), T.int64(1), T.int64(3), T.int64(3)):
            with T.sblock("conv2d_nchw"):
                v_nn, v_ff, v_yy, v_xx, v_rc, v_ry, v_rx = T.axis.remap("SSSSRRR", [nn, ff, yy, xx, rc, ry, rx])
                T.reads(pad_temp[v_nn, v_rc, v_yy + v_ry, v_xx + v_rx], p_conv1_weight[v_ff, v_rc, v_ry, v_rx])
                T.writes(conv2d_nchw[v_nn, v_ff, v_yy, v_xx])
                with T.init():
                    conv2d_nchw[v_nn, v_ff, v_yy, v_xx] = T.float32(0.0)
                conv2d_nchw[v_nn, v_ff, v_yy, v_xx] = conv2d_nchw[v_nn, v_ff, v_yy, v_xx] + pad_temp[v_nn, v_rc, v_yy + v_ry, v_xx + v_rx] * p_conv1_weight[v_ff, v_rc, v_ry, v_rx]

    @T.prim_func(private=True, s_tir=True)
    def conv2d1(lv7: T.Buffer((T.int64(8), T.int64(16), T.int64(12), T.int64(12)), "float32"), p_conv2_weight: T.Buffer((T.int64(16), T.int64(16), T.int64(3), T.int64(3)), "float32"), conv2d_nchw: T.Buffer((T.int64(8), T.int64(16), T.int64(12), T.int64(12)), "float32")):
        T.func_attr({"tirx.noalias": True})
        # with T.sblock("root"):
        pad_temp = T.sblock_alloc_buffer((T.int64(8), T.int64(16), T.int64(14), T.int64(14)))
        for i0, i1, i2, i3 in T.grid(T.int64(8), T.int64(16), T.int64(14), T.int64(14)):
            with T.sblock("pad_temp"):
                v_i0, v_i1, v_i2, v_i3 = T.axis.remap("SSSS", [i0, i1, i2, i3])
                T.reads(lv7[v_i0, v_i1, v_i2 - T.int64(1), v_i3 - T.int64(1)])
                T.writes(pad_temp[v_i0, v_i1, v_i2, v_i3])
                pad_temp[v_i0, v_i1, v_i2, v_i3] = T.if_then_else(T.int64(1) <= v_i2 and v_i2 < T.int64(13) and T.int64(1) <= v_i3 and v_i3 < T.int64(13), lv7[v_i0, v_i1, v_i2 - T.int64(1), v_i3 - T.int64(1)], T.float32(0.0))
        for nn, ff, yy, xx, rc, ry, rx in T.grid(T.int64(8), T.int64(16), T.int64(12), T.int64(12), T.int64(16), T.int64(3), T.int64(3)):
            with T.sblock("conv2d_nchw"):
                v_nn, v_ff, v_yy, v_xx, v_rc, v_ry, v_rx = T.axis.remap("SSSSRRR", [nn, ff, yy, xx, rc, ry, rx])
                T.reads(pad_temp[v_nn, v_rc, v_yy + v_ry, v_xx + v_rx], p_conv2_weight[v_ff, v_rc, v_ry, v_rx])
                T.writes(conv2d_nchw[v_nn, v_ff, v_yy, v_xx])
                with T.init():
                    conv2d_nchw[v_nn, v_ff, v_yy, v_xx] = T.float32(0.0)
                conv2d_nchw[v_nn, v_ff, v_yy, v_xx] = conv2d_nchw[v_nn, v_ff, v_yy, v_xx] + pad_temp[v_nn, v_rc, v_yy + v_ry, v_xx + v_rx] * p_conv2_weight[v_ff, v_rc, v_ry, v_rx]

    @T.prim_func(private=True, s_tir=True)
    def conv2d2(lv15: T.Buffer((T.int64(8), T.int64(16), T.int64(6), T.int64(6)), "float32"), p_conv3_weight: T.Buffer((T.int64(32), T.int64(16), T.int64(3), T.int64(3)), "float32"), conv2d_nchw: T.Buffer((T.int64(8), T.int64(32), T.int64(6), T.int64(6)), "float32")):
        T.func_attr({"tirx.noalias": True})
        # with T.sblock("root"):
        pad_temp = T.sblock_alloc_buffer((T.int64(8), T.int64(16), T.int64(8), T.int64(8)))
        for i0, i1, i2, i3 in T.grid(T.int64(8), T.int64(16), T.int64(8), T.int64(8)):
            with T.sblock("pad_temp"):
                v_i0, v_i1, v_i2, v_i3 = T.axis.remap("SSSS", [i0, i1, i2, i3])
                T.reads(lv15[v_i0, v_i1, v_i2 - T.int64(1), v_i3 - T.int64(1)])
                T.writes(pad_temp[v_i0, v_i1, v_i2, v_i3])
                pad_temp[v_i0, v_i1, v_i2, v_i3] = T.if_then_else(T.int64(1) <= v_i2 and v_i2 < T.int64(7) and T.int64(1) <= v_i3 and v_i3 < T.int64(7), lv15[v_i0, v_i1, v_i2 - T.int64(1), v_i3 - T.int64(1)], T.float32(0.0))
        for nn, ff, yy, xx, rc, ry, rx in T.grid(T.int64(8), T.int64(32), T.int64(6), T.int64(6), T.int64(16), T.int64(3), T.int64(3)):
            with T.sblock("conv2d_nchw"):
                v_nn, v_ff, v_yy, v_xx, v_rc, v_ry, v_rx = T.axis.remap("SSSSRRR", [nn, ff, yy, xx, rc, ry, rx])
                T.reads(pad_temp[v_nn, v_rc, v_yy + v_ry, v_xx + v_rx], p_conv3_weight[v_ff, v_rc, v_ry, v_rx])
                T.writes(conv2d_nchw[v_nn, v_ff, v_yy, v_xx])
                with T.init():
                    conv2d_nchw[v_nn, v_ff, v_yy, v_xx] = T.float32(0.0)
                conv2d_nchw[v_nn, v_ff, v_yy, v_xx] = conv2d_nchw[v_nn, v_ff, v_yy, v_xx] + pad_temp[v_nn, v_rc, v_yy + v_ry, v_xx + v_rx] * p_conv3_weight[v_ff, v_rc, v_ry, v_rx]

    @T.prim_func(private=True, s_tir=True)
    def matmul(lv20: T.Buffer((T.int64(8), T.int64(32)), "float32"), lv21: T.Buffer((T.int64(32), T.int64(4)), "float32"), matmul: T.Buffer((T.int64(8), T.int64(4)), "float32")):
        T.func_attr({"tirx.noalias": True})
        # with T.sblock("root"):
        for i0, i1, k in T.grid(T.int64(8), T.int64(4), T.int64(32)):
            with T.sblock("matmul"):
                v_i0, v_i1, v_k = T.axis.remap("SSR", [i0, i1, k])
                T.reads(lv20[v_i0, v_k], lv21[v_k, v_i1])
                T.writes(matmul[v_i0, v_i1])
                with T.init():
                    matmul[v_i0, v_i1] = T.float32(0.0)
                matmul[v_i0, v_i1] = matmul[v_i0, v_i1] + lv20[v_i0, v_k] * lv21[v_k, v_i1]

    @T.prim_func(private=True, s_tir=True)
    def max_pool2d(lv3: T.Buffer((T.int64(8), T.int64(16), T.int64(24), T.int64(24)), "float32"), pool_max: T.Buffer((T.int64(8), T.int64(16), T.int64(12), T.int64(12)), "float32")):
        T.func_attr({"tirx.noalias": True})
        # with T.sblock("root"):
        for ax0, ax1, ax2, ax3, rv0, rv1 in T.grid(T.int64(8), T.int64(16), T.int64(12), T.int64(12), T.int64(2), T.int64(2)):
            with T.sblock("pool_max"):
                v_ax0, v_ax1, v_ax2, v_ax3, v_rv0, v_rv1 = T.axis.remap("SSSSRR", [ax0, ax1, ax2, ax3, rv0, rv1])
                T.reads(lv3[v_ax0, v_ax1, v_ax2 * T.int64(2) + v_rv0, v_ax3 * T.int64(2) + v_rv1])
                T.writes(pool_max[v_ax0, v_ax1, v_ax2, v_ax3])
                T.sblock_attr({"schedule_rule": "meta_schedule.pool_max"})
                with T.init():
                    pool_max[v_ax0, v_ax1, v_ax2, v_ax3] = T.float32(-340282346638528859811704183484516925440.0)
                pool_max[v_ax0, v_ax1, v_ax2, v_ax3] = T.max(pool_max[v_ax0, v_ax1, v_ax2, v_ax3], lv3[v_ax0, v_ax1, v_ax2 * T.int64(2) + v_rv0, v_ax3 * T.int64(2) + v_rv1])

    @T.prim_func(private=True, s_tir=True)
    def max_pool2d1(lv11: T.Buffer((T.int64(8), T.int64(16), T.int64(12), T.int64(12)), "float32"), pool_max: T.Buffer((T.int64(8), T.int64(16), T.int64(6), T.int64(6)), "float32")):
        T.func_attr({"tirx.noalias": True})
        # with T.sblock("root"):
        for ax0, ax1, ax2, ax3, rv0, rv1 in T.grid(T.int64(8), T.int64(16), T.int64(6), T.int64(6), T.int64(2), T.int64(2)):
            with T.sblock("pool_max"):
                v_ax0, v_ax1, v_ax2, v_ax3, v_rv0, v_rv1 = T.axis.remap("SSSSRR", [ax0, ax1, ax2, ax3, rv0, rv1])
                T.reads(lv11[v_ax0, v_ax1, v_ax2 * T.int64(2) + v_rv0, v_ax3 * T.int64(2) + v_rv1])
                T.writes(pool_max[v_ax0, v_ax1, v_ax2, v_ax3])
                T.sblock_attr({"schedule_rule": "meta_schedule.pool_max"})
                with T.init():
                    pool_max[v_ax0, v_ax1, v_ax2, v_ax3] = T.float32(-340282346638528859811704183484516925440.0)
                pool_max[v_ax0, v_ax1, v_ax2, v_ax3] = T.max(pool_max[v_ax0, v_ax1, v_ax2, v_ax3], lv11[v_ax0, v_ax1, v_ax2 * T.int64(2) + v_rv0, v_ax3 * T.int64(2) + v_rv1])

    @T.prim_func(private=True, s_tir=True)
    def mean(lv19: T.Buffer((T.int64(8), T.int64(32), T.int64(6), T.int64(6)), "float32"), T_divide: T.Buffer((T.int64(8), T.int64(32)), "float32")):
        T.func_attr({"tirx.noalias": True})
        # with T.sblock("root"):
        lv19_red = T.sblock_alloc_buffer((T.int64(8), T.int64(32)))
        for ax0, ax1, k2, k3 in T.grid(T.int64(8), T.int64(32), T.int64(6), T.int64(6)):
            with T.sblock("lv19_red"):
                v_ax0, v_ax1, v_k2, v_k3 = T.axis.remap("SSRR", [ax0, ax1, k2, k3])
                T.reads(lv19[v_ax0, v_ax1, v_k2, v_k3])
                T.writes(lv19_red[v_ax0, v_ax1])
                with T.init():
                    lv19_red[v_ax0, v_ax1] = T.float32(0.0)
                lv19_red[v_ax0, v_ax1] = lv19_red[v_ax0, v_ax1] + lv19[v_ax0, v_ax1, v_k2, v_k3]
        for ax0, ax1 in T.grid(T.int64(8), T.int64(32)):
            with T.sblock("T_divide"):
                v_ax0, v_ax1 = T.axis.remap("SS", [ax0, ax1])
                T.reads(lv19_red[v_ax0, v_ax1])
                T.writes(T_divide[v_ax0, v_ax1])
                T_divide[v_ax0, v_ax1] = lv19_red[v_ax0, v_ax1] / T.float32(36.0)

    @T.prim_func(private=True, s_tir=True)
    def relu(lv2: T.Buffer((T.int64(8), T.int64(16), T.int64(24), T.int64(24)), "float32"), compute: T.Buffer((T.int64(8), T.int64(16), T.int64(24), T.int64(24)), "float32")):
        T.func_attr({"tirx.noalias": True})
        # with T.sblock("root"):
        for i0, i1, i2, i3 in T.grid(T.int64(8), T.int64(16), T.int64(24), T.int64(24)):
            with T.sblock("compute"):
                v_i0, v_i1, v_i2, v_i3 = T.axis.remap("SSSS", [i0, i1, i2, i3])
                T.reads(lv2[v_i0, v_i1, v_i2, v_i3])
                T.writes(compute[v_i0, v_i1, v_i2, v_i3])
                compute[v_i0, v_i1, v_i2, v_i3] = T.max(lv2[v_i0, v_i1, v_i2, v_i3], T.float32(0.0))

    @T.prim_func(private=True, s_tir=True)
    def relu1(lv10: T.Buffer((T.int64(8), T.int64(16), T.int64(12), T.int64(12)), "float32"), compute: T.Buffer((T.int64(8), T.int64(16), T.int64(12), T.int64(12)), "float32")):
        T.func_attr({"tirx.noalias": True})
        # with T.sblock("root"):
        for i0, i1, i2, i3 in T.grid(T.int64(8), T.int64(16), T.int64(12), T.int64(12)):
            with T.sblock("compute"):
                v_i0, v_i1, v_i2, v_i3 = T.axis.remap("SSSS", [i0, i1, i2, i3])
                T.reads(lv10[v_i0, v_i1, v_i2, v_i3])
                T.writes(compute[v_i0, v_i1, v_i2, v_i3])
                compute[v_i0, v_i1, v_i2, v_i3] = T.max(lv10[v_i0, v_i1, v_i2, v_i3], T.float32(0.0))

    @T.prim_func(private=True, s_tir=True)
    def relu2(lv18: T.Buffer((T.int64(8), T.int64(32), T.int64(6), T.int64(6)), "float32"), compute: T.Buffer((T.int64(8), T.int64(32), T.int64(6), T.int64(6)), "float32")):
        T.func_attr({"tirx.noalias": True})
        # with T.sblock("root"):
        for i0, i1, i2, i3 in T.grid(T.int64(8), T.int64(32), T.int64(6), T.int64(6)):
            with T.sblock("compute"):
                v_i0, v_i1, v_i2, v_i3 = T.axis.remap("SSSS", [i0, i1, i2, i3])
                T.reads(lv18[v_i0, v_i1, v_i2, v_i3])
                T.writes(compute[v_i0, v_i1, v_i2, v_i3])
                compute[v_i0, v_i1, v_i2, v_i3] = T.max(lv18[v_i0, v_i1, v_i2, v_i3], T.float32(0.0))

    @T.prim_func(private=True, s_tir=True)
    def reshape(p_conv1_bias: T.Buffer((T.int64(16),), "float32"), T_reshape: T.Buffer((T.int64(1), T.int64(16), T.int64(1), T.int64(1)), "float32")):
        T.func_attr({"tirx.noalias": True})
        # with T.sblock("root"):
        for ax0, ax1, ax2, ax3 in T.grid(T.int64(1), T.int64(16), T.int64(1), T.int64(1)):
            with T.sblock("T_reshape"):
                v_ax0, v_ax1, v_ax2, v_ax3 = T.axis.remap("SSSS", [ax0, ax1, ax2, ax3])
                T.reads(p_conv1_bias[(v_ax1 + v_ax2 + v_ax3) % T.int64(16)])
                T.writes(T_reshape[v_ax0, v_ax1, v_ax2, v_ax3])
                T_reshape[v_ax0, v_ax1, v_ax2, v_ax3] = p_conv1_bias[(v_ax1 + v_ax2 + v_ax3) % T.int64(16)]

    @T.prim_func(private=True, s_tir=True)
    def reshape1(p_conv3_bias: T.Buffer((T.int64(32),), "float32"), T_reshape: T.Buffer((T.int64(1), T.int64(32), T.int64(1), T.int64(1)), "float32")):
        T.func_attr({"tirx.noalias": True})
        # with T.sblock("root"):
        for ax0, ax1, ax2, ax3 in T.grid(T.int64(1), T.int64(32), T.int64(1), T.int64(1)):
            with T.sblock("T_reshape"):
                v_ax0, v_ax1, v_ax2, v_ax3 = T.axis.remap("SSSS", [ax0, ax1, ax2, ax3])
                T.reads(p_conv3_bias[(v_ax1 + v_ax2 + v_ax3) % T.int64(32)])
                T.writes(T_reshape[v_ax0, v_ax1, v_ax2, v_ax3])
                T_reshape[v_ax0, v_ax1, v_ax2, v_ax3] = p_conv3_bias[(v_ax1 + v_ax2 + v_ax3) % T.int64(32)]

    @T.prim_func(private=True, s_tir=True)
    def softmax(lv23: T.Buffer((T.int64(8), T.int64(4)), "float32"), T_softmax_norm: T.Buffer((T.int64(8), T.int64(4)), "float32")):
        T.func_attr({"tirx.noalias": True})
        # with T.sblock("root"):
        T_softmax_maxelem = T.sblock_alloc_buffer((T.int64(8),))
        T_softmax_exp = T.sblock_alloc_buffer((T.int64(8), T.int64(4)))
        T_softmax_expsum = T.sblock_alloc_buffer((T.int64(8),))
        for i0, k in T.grid(T.int64(8), T.int64(4)):
            with T.sblock("T_softmax_maxelem"):
                v_i0, v_k = T.axis.remap("SR", [i0, k])
                T.reads(lv23[v_i0, v_k])
                T.writes(T_softmax_maxelem[v_i0])
                with T.init():
                    T_softmax_maxelem[v_i0] = T.float32(-340282346638528859811704183484516925440.0)
                T_softmax_maxelem[v_i0] = T.max(T_softmax_maxelem[v_i0], lv23[v_i0, v_k])
        for i0, i1 in T.grid(T.int64(8), T.int64(4)):
            with T.sblock("T_softmax_exp"):
                v_i0, v_i1 = T.axis.remap("SS", [i0, i1])
                T.reads(lv23[v_i0, v_i1], T_softmax_maxelem[v_i0])
                T.writes(T_softmax_exp[v_i0, v_i1])
                T_softmax_exp[v_i0, v_i1] = T.exp(lv23[v_i0, v_i1] - T_softmax_maxelem[v_i0])
        for i0, k in T.grid(T.int64(8), T.int64(4)):
            with T.sblock("T_softmax_expsum"):
                v_i0, v_k = T.axis.remap("SR", [i0, k])
                T.reads(T_softmax_exp[v_i0, v_k])
                T.writes(T_softmax_expsum[v_i0])
                with T.init():
                    T_softmax_expsum[v_i0] = T.float32(0.0)
                T_softmax_expsum[v_i0] = T_softmax_expsum[v_i0] + T_softmax_exp[v_i0, v_k]
        for i0, i1 in T.grid(T.int64(8), T.int64(4)):
            with T.sblock("T_softmax_norm"):
                v_i0, v_i1 = T.axis.remap("SS", [i0, i1])
                T.reads(T_softmax_exp[v_i0, v_i1], T_softmax_expsum[v_i0])
                T.writes(T_softmax_norm[v_i0, v_i1])
                T.sblock_attr({"axis": 1})
                T_softmax_norm[v_i0, v_i1] = T_softmax_exp[v_i0, v_i1] / T_softmax_expsum[v_i0]

    @T.prim_func(private=True, s_tir=True)
    def transpose(p_head_weight: T.Buffer((T.int64(4), T.int64(32)), "float32"), T_transpose: T.Buffer((T.int64(32), T.int64(4)), "float32")):
        T.func_attr({"tirx.noalias": True})
        # with T.sblock("root"):
        for ax0, ax1 in T.grid(T.int64(32), T.int64(4)):
            with T.sblock("T_transpose"):
                v_ax0, v_ax1 = T.axis.remap("SS", [ax0, ax1])
                T.reads(p_head_weight[v_ax1, v_ax0])
                T.writes(T_transpose[v_ax0, v_ax1])
                T_transpose[v_ax0, v_ax1] = p_head_weight[v_ax1, v_ax0]

    @T.prim_func(private=True, s_tir=True)
    def zeros(T_full: T.Buffer((T.int64(8), T.int64(16), T.int64(12), T.int64(12)), "float32")):
        T.func_attr({"tirx.noalias": True})
        # with T.sblock("root"):
        for ax0, ax1, ax2, ax3 in T.grid(T.int64(8), T.int64(16), T.int64(12), T.int64(12)):
            with T.sblock("T_full"):
                v_ax0, v_ax1, v_ax2, v_ax3 = T.axis.remap("SSSS", [ax0, ax1, ax2, ax3])
                T.reads()
                T.writes(T_full[v_ax0, v_ax1, v_ax2, v_ax3])
                T_full[v_ax0, v_ax1, v_ax2, v_ax3] = T.float32(0.0)

    @T.prim_func(private=True, s_tir=True)
    def zeros1(T_full: T.Buffer((T.int64(8), T.int64(16), T.int64(6), T.int64(6)), "float32")):
        T.func_attr({"tirx.noalias": True})
        # with T.sblock("root"):
        for ax0, ax1, ax2, ax3 in T.grid(T.int64(8), T.int64(16), T.int64(6), T.int64(6)):
            with T.sblock("T_full"):
                v_ax0, v_ax1, v_ax2, v_ax3 = T.axis.remap("SSSS", [ax0, ax1, ax2, ax3])
                T.reads()
                T.writes(T_full[v_ax0, v_ax1, v_ax2, v_ax3])
                T_full[v_ax0, v_ax1, v_ax2, v_ax3] = T.float32(0.0)

    @R.function
    def main(images: R.Tensor((8, 1, 24, 24), dtype="float32"), p_conv1_weight: R.Tensor((16, 1, 3, 3), dtype="float32"), p_conv1_bias: R.Tensor((16,), dtype="float32"), p_conv2_weight: R.Tensor((16, 16, 3, 3), dtype="float32"), p_conv2_bias: R.Tensor((16,), dtype="float32"), p_conv3_weight: R.Tensor((32, 16, 3, 3), dtype="float32"), p_conv3_bias: R.Tensor((32,), dtype="float32"), p_head_weight: R.Tensor((4, 32), dtype="float32"), p_head_bias: R.Tensor((4,), dtype="float32")) -> R.Tuple(R.Tensor((8,), dtype="int64"), R.Tensor((8, 4), dtype="float32")):
        R.func_attr({"num_input": 1, "tir_var_lower_bound": {"s25": 2, "s88": 2}})
        cls = Module
        with R.dataflow():
            lv = R.call_tir(cls.conv2d, (images, p_conv1_weight), out_ty=R.Tensor((8, 16, 24, 24), dtype="float32"))
            lv1 = R.call_tir(cls.reshape, (p_conv1_bias,), out_ty=R.Tensor((1, 16, 1, 1), dtype="float32"))
            lv2 = R.call_tir(cls.add, (lv, lv1), out_ty=R.Tensor((8, 16, 24, 24), dtype="float32"))
            lv3 = R.call_tir(cls.relu, (lv2,), out_ty=R.Tensor((8, 16, 24, 24), dtype="float32"))
            lv4 = R.call_tir(cls.max_pool2d, (lv3,), out_ty=R.Tensor((8, 16, 12, 12), dtype="float32"))
            lv5 = R.call_tir(cls.zeros, R.tuple(), out_ty=R.Tensor((8, 16, 12, 12), dtype="float32"))
            lv6: R.Tuple(R.Tensor((8, 16, 12, 12), dtype="float32"), R.Tensor((8, 16, 12, 12), dtype="float32")) = lv4, lv5
            lv7: R.Tensor((8, 16, 12, 12), dtype="float32") = lv6[0]
            lv8 = R.call_tir(cls.conv2d1, (lv7, p_conv2_weight), out_ty=R.Tensor((8, 16, 12, 12), dtype="float32"))
            lv9 = R.call_tir(cls.reshape, (p_conv2_bias,), out_ty=R.Tensor((1, 16, 1, 1), dtype="float32"))
            lv10 = R.call_tir(cls.add1, (lv8, lv9), out_ty=R.Tensor((8, 16, 12, 12), dtype="float32"))
            lv11 = R.call_tir(cls.relu1, (lv10,), out_ty=R.Tensor((8, 16, 12, 12), dtype="float32"))
            lv12 = R.call_tir(cls.max_pool2d1, (lv11,), out_ty=R.Tensor((8, 16, 6, 6), dtype="float32"))
            lv13 = R.call_tir(cls.zeros1, R.tuple(), out_ty=R.Tensor((8, 16, 6, 6), dtype="float32"))
            lv14: R.Tuple(R.Tensor((8, 16, 6, 6), dtype="float32"), R.Tensor((8, 16, 6, 6), dtype="float32")) = lv12, lv13
            lv15: R.Tensor((8, 16, 6, 6), dtype="float32") = lv14[0]
            lv16 = R.call_tir(cls.conv2d2, (lv15, p_conv3_weight), out_ty=R.Tensor((8, 32, 6, 6), dtype="float32"))
            lv17 = R.call_tir(cls.reshape1, (p_conv3_bias,), out_ty=R.Tensor((1, 32, 1, 1), dtype="float32"))
            lv18 = R.call_tir(cls.add2, (lv16, lv17), out_ty=R.Tensor((8, 32, 6, 6), dtype="float32"))
            lv19 = R.call_tir(cls.relu2, (lv18,), out_ty=R.Tensor((8, 32, 6, 6), dtype="float32"))
            lv20 = R.call_tir(cls.mean, (lv19,), out_ty=R.Tensor((8, 32), dtype="float32"))
            lv21 = R.call_tir(cls.transpose, (p_head_weight,), out_ty=R.Tensor((32, 4), dtype="float32"))
            lv22 = R.call_tir(cls.matmul, (lv20, lv21), out_ty=R.Tensor((8, 4), dtype="float32"))
            lv23 = R.call_tir(cls.add3, (p_head_bias, lv22), out_ty=R.Tensor((8, 4), dtype="float32"))
            lv24 = R.call_tir(cls.argmax, (lv23,), out_ty=R.Tensor((8,), dtype="int64"))
            lv25 = R.call_tir(cls.softmax, (lv23,), out_ty=R.Tensor((8, 4), dtype="float32"))
            gv: R.Tuple(R.Tensor((8,), dtype="int64"), R.Tensor((8, 4), dtype="float32")) = lv24, lv25
            R.output(gv)
        return gv
