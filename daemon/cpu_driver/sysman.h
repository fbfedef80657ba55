/*
 * Sysman for the CPU device, as API 1.4 has it: with ZES_ENABLE_SYSMAN=1, the device's handle is
 * a Sysman handle too. Every component is listed, and one with no source answers NOT_AVAILABLE.
 */
#pragma once

#include <level_zero/zes_ddi.h>

void sysman_fill_device_table(zes_device_dditable_t *table);
void sysman_fill_engine_table(zes_engine_dditable_t *table);
void sysman_fill_memory_table(zes_memory_dditable_t *table);
void sysman_fill_power_table(zes_power_dditable_t *table);
void sysman_fill_temperature_table(zes_temperature_dditable_t *table);
void sysman_fill_frequency_table(zes_frequency_dditable_t *table);
void sysman_fill_ras_table(zes_ras_dditable_t *table);
