# make soak [SOAK_SECONDS=600] [DEVICE=gpu|cpu|INDEX|UUID]: many clients, and random kills.

SOAK := $(BUILD)/tests/soak/xpud-soak
SOAK_SECONDS ?= 600

$(SOAK): $(call objects,tests/soak) $(addprefix $(BUILD)/obj/tests/bench/fixture/,daemon.o process.o) \
        $(call archives,proto) $(LIBRARY) | $(BUILD)/tests/kernels/basic.xpb
	$(call link,$(call WITH_LIBRARY,../..))

test-programs: $(SOAK)

soak: all $(SOAK)
	@$(SOAK) --seconds '$(SOAK_SECONDS)' $(if $(DEVICE),--device '$(DEVICE)')
	@$(SOAK) --seconds '$(SOAK_SECONDS)' $(if $(DEVICE),--device '$(DEVICE)') --bystanders

.PHONY: soak
