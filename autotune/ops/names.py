"""The names that a workload may give to a function of its own."""

from autotune.ops.elementwise.syntax import name_fault

# This list never grows. A newer built-in gives way to a user's name, and stays reachable as
# `builtin.NAME` in Python, and with two underscores after the prefix in C.
RESERVED = frozenset(
    """activation api_h avg_pool2d avg_pool2d_desc avg_pool2d_plan bad_file batchnorm batchnorm_desc
    batchnorm_plan bound check_cpu conv2d conv2d_desc conv2d_plan conv_transpose2d conv_transpose2d_desc
    conv_transpose2d_plan convtranspose2d custom_desc custom_plan dequantize dequantize_desc
    dequantize_plan dtype elementwise_desc elementwise_plan float32 get_num_threads include int32 int8
    invalid_argument last_error layer layer_create layer_desc layer_describe layer_free layer_input_dtype
    layer_kind layer_load layer_op layer_save layout lib linear linear_desc linear_plan load_layer matmul
    matmul_desc matmul_plan max_inputs max_pool2d max_pool2d_desc max_pool2d_plan max_rank mean mean_desc
    mean_plan model model_create model_describe model_free model_info model_pack model_profile model_run
    nchw nhwc ok out_of_memory plan plan_free plan_output_dtype plan_output_shape plan_source plan_variant
    port qconv2d qlinear quant quantize quantize_desc quantize_plan quantized run runs_without_copy
    set_num_threads shape softmax softmax_desc softmax_plan src status step_info system_error tensor uint8
    unsupported_cpu""".split()  # noqa: SIM905
)


def function_name_fault(name: str, *suffixes: str) -> str | None:
    """Why a library cannot have that function, whose other C names end in `suffixes`."""
    taken = {name.lower() + suffix for suffix in ("", *suffixes)} & RESERVED
    return name_fault(name) or ("is one of the library's own names" if taken else None)
