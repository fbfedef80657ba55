# make test-cuda: PyTorch, CuPy, JAX, Triton and an nvcc program through xpud, on an NVIDIA GPU. What
# is not installed is skipped. After `make sycl-programs`, a SYCL program competes with PyTorch too.

CUDA_COPIES := $(addprefix $(BUILD)/,$(wildcard tests/cuda/*.py tests/cuda/*.cu))

$(CUDA_COPIES): $(BUILD)/%: %
	$(call say,COPY) cp $< $@

cuda-programs: all $(CUDA_COPIES) $(PYTHON_HARNESS)
	@ln -sfn ../harness $(BUILD)/tests/cuda/harness

test-cuda: cuda-programs
	@PYTHONDONTWRITEBYTECODE=1 $(BUILD)/tests/cuda/run.py

.PHONY: cuda-programs test-cuda
