"""Matrix products: matmul and linear layers, and the micro-kernels that convolutions use too."""
