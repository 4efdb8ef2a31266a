# Turns each file of kernels/ into a string, rn_cuda_NAME_source, for NVRTC to compile at run time.
file(GLOB kernel_files CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/kernels/*)
runnel_embed(rn_cuda ${kernel_files})
