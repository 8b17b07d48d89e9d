#include "models/torch/pure_operators.h"

#include <algorithm>

#include "elf_core/text.h"

namespace elf {
namespace {

constexpr std::string_view kElf = "edge_bias l2_normalize sparse_conv sparse_linear";

constexpr std::string_view kAten =
    // Products and convolutions.
    "addmm baddbmm bilinear bmm conv1d conv2d conv3d conv_transpose1d conv_transpose2d "
    "conv_transpose3d convolution dot einsum linear matmul mm mv outer "
    "scaled_dot_product_attention tensordot "
    // Norms, pooling and resampling.
    "_native_batch_norm_legit_no_training _weight_norm group_norm layer_norm linalg_vector_norm "
    "norm rms_norm _adaptive_avg_pool2d adaptive_avg_pool1d "
    "adaptive_avg_pool2d adaptive_avg_pool3d adaptive_max_pool1d adaptive_max_pool2d avg_pool1d "
    "avg_pool2d avg_pool3d max_pool1d max_pool2d max_pool2d_with_indices max_pool3d pixel_shuffle "
    "pixel_unshuffle upsample_bilinear2d upsample_nearest2d "
    // Activations and recurrent cells.
    "_log_softmax _softmax celu elu gelu glu gru gru_cell hardsigmoid hardswish hardtanh "
    "leaky_relu log_sigmoid log_softmax lstm lstm_cell mish prelu relu relu6 selu sigmoid silu "
    "softmax softplus tanh threshold "
    // Arithmetic and logic.
    "__and__ __or__ abs add addcmul atan2 bitwise_and bitwise_not bitwise_or bitwise_xor ceil "
    "clamp clamp_max clamp_min clip cos div eq erf exp expm1 floor floor_divide fmod ge gt isinf "
    "isnan le lerp log log1p log2 logical_and logical_not logical_or lt masked_fill maximum "
    "minimum mul nan_to_num ne neg pow reciprocal remainder round rsqrt rsub sign sin sqrt square "
    "sub where "
    // Reductions.
    "all amax amin any argmax argmin cumsum logsumexp max mean min prod sort std sum topk var "
    "var_mean "
    // Shapes, copies and indexing.
    "_to_copy alias cat chunk clone constant_pad_nd copy detach diagonal embedding expand "
    "expand_as fill flatten flip gather index index_put index_select lift_fresh_copy movedim "
    "narrow one_hot pad permute repeat repeat_interleave reshape roll rot90 scatter scatter_add "
    "select select_scatter slice slice_scatter split split_with_sizes squeeze stack sym_numel "
    "sym_size t transpose tril triu unbind unflatten unfold unsqueeze "
    // Constants.
    "arange eye full full_like linspace new_full new_ones new_zeros ones ones_like scalar_tensor "
    "zeros zeros_like";

}  // namespace

bool is_pure_operator(std::string_view name) {
  const auto parts = split(name, ".");
  if (parts.size() != 2 || (parts[0] != "aten" && parts[0] != "elf")) return false;
  return std::ranges::count(split(parts[0] == "elf" ? kElf : kAten, " "), parts[1]) > 0;
}

}  // namespace elf
