func.func @main(%a: tensor<2x4xf32>, %b: tensor<12x3xf32>, %s: tensor<2x2xf32>, %i: tensor<2x4xi8>) -> tensor<2x3xf32> {
  %y = stablehlo.dot_general %a, %b, [%s, %i], contracting_dims = [1] x [0] {
    block_scaling_config = #stablehlo.block_scaling_config<lhs = <scale_idx = 2, strides = [1, 2], steps = [1, 1]>>,
    sparsity_config = #stablehlo.sparsity_config<lhs = <num_non_zero = 1, block_size = 3, dimension = 1, stride = 2, idx = 3>>
  } : (tensor<2x4xf32>, tensor<12x3xf32>, tensor<2x2xf32>, tensor<2x4xi8>) -> tensor<2x3xf32>
  return %y : tensor<2x3xf32>
}
