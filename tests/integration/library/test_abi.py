"""What programs are compiled against: layouts, constants and symbol versions.

A release may add to these tables, and to the end of a struct that starts with struct_size. No
number in them ever changes.
"""

import re
from pathlib import Path

from harness.library import LIBRARY, compile_c, header_code, needs, output_of
from harness.xpuctl import Case, main

# Each struct's size, and each field's offset and size.
LAYOUTS = """
xpud_uuid=16 bytes=0+16
xpud_device_properties=312 struct_size=0+8 name=8+8 device_type=16+8 vendor=24+8 driver_version=32+8
    version=40+8 platform_name=48+8 is_available=56+1 max_parameter_size=64+8 max_compute_units=72+4
    max_work_item_dimensions=76+4 max_work_item_sizes=80+12 max_work_groups=92+12
    max_work_group_size=104+4 max_num_sub_groups=108+4 sub_group_sizes=112+8
    sub_group_size_count=120+4 max_clock_frequency=124+4 address_bits=128+4 max_mem_alloc_size=136+8
    mem_base_addr_align=144+4 half_fp_config=148+4 single_fp_config=152+4 double_fp_config=156+4
    global_mem_size=160+8 global_mem_cache_type=168+8 global_mem_cache_size=176+8
    global_mem_cache_line_size=184+4 local_mem_type=192+8 local_mem_size=200+8
    partition_max_sub_devices=208+4 profiling_timer_resolution=216+8
    preferred_vector_width_char=224+4 preferred_vector_width_short=228+4
    preferred_vector_width_int=232+4 preferred_vector_width_long=236+4
    preferred_vector_width_float=240+4 preferred_vector_width_double=244+4
    preferred_vector_width_half=248+4 native_vector_width_char=252+4 native_vector_width_short=256+4
    native_vector_width_int=260+4 native_vector_width_long=264+4 native_vector_width_float=268+4
    native_vector_width_double=272+4 native_vector_width_half=276+4 gpu_eu_count=280+4
    gpu_eu_count_per_subslice=284+4 gpu_eu_simd_width=288+4 gpu_hw_threads_per_eu=292+4
    defaults=296+8 default_count=304+4 reserved=308+4
xpud_device_info=120 struct_size=0+8 index=8+4 parent=12+4 uuid=16+16 uuid_text=32+8 name=40+8
    backend=48+8 is_gpu=56+1 uuid_halves=64+16 properties=80+8 is_discrete=88+8
    pci_address=96+8 registers_per_group=104+4 copy_engines=108+4 has_watchdog=112+4
    is_integrated=116+4
xpud_device_usage=88 struct_size=0+8 memory_bytes=8+8 free_bytes=16+8 sampled_ns=24+8
    utilization=32+8 watts=40+8 joules=48+8 celsius=56+8 memory_celsius=64+8 hertz=72+8
    memory_hertz=80+8
xpud_context_options=24 struct_size=0+8 idle_trim_ns=8+8 own_worker=16+8
xpud_alloc_options=32 struct_size=0+8 alignment=8+8 device_read_only=16+1 publishable=17+1
    reserved=18+6 migrating=24+8
xpud_pointer_info=24 kind=0+4 base=8+8 size=16+8
xpud_pool_stats=56 struct_size=0+8 used_bytes=8+8 peak_used_bytes=16+8 block_count=24+8
    pending_bytes=32+8 leased_bytes=40+8 trimmable_bytes=48+8
xpud_source=24 name=0+8 data=8+8 size=16+8
xpud_spec_constant=16 id=0+4 size=4+4 value=8+8
xpud_module_options=40 struct_size=0+8 build_options=8+8 spec_constants=16+8
    spec_constant_count=24+8 eager=32+8
xpud_module_info=32 struct_size=0+8 kernel_count=8+4 cached=12+1 build_log=16+8 state_bytes=24+8
xpud_param_info=56 struct_size=0+8 name=8+8 type_name=16+8 kind=24+4 type=28+4 lanes=32+4 size=36+4
    sign_unknown=40+1 reserved=41+7 qualifiers=48+8
xpud_kernel_info=80 struct_size=0+8 name=8+8 params=16+8 param_count=24+4 required_group=28+12
    max_group_size=40+4 group_size_multiple=44+4 local_bytes=48+8 private_bytes=56+8 attributes=64+8
    sub_group_size=72+8
xpud_binary=32 struct_size=0+8 data=8+8 size=16+8 build_log=24+8
xpud_queue_options=32 struct_size=0+8 job_timeout_ns=8+8 priority=16+4 profiling=20+4
    keep_output=24+8
xpud_event=16 queue=0+8 sequence=8+8
xpud_pitches=16 row=0+8 slice=8+8
xpud_region=56 row_bytes=0+8 rows=8+8 slices=16+8 destination=24+16 source=40+16
xpud_range=40 dimensions=0+4 local=4+12 global=16+24
xpud_arg=32 kind=0+4 type=4+4 size=8+8 value=16+16
xpud_launch_options=48 struct_size=0+8 global_offset=8+24 allow_stray_pointers=32+8
    spread_groups=40+8
xpud_group_caps=8 cpu=0+4 gpu=4+4
"""

# Enumerators and macros, without their XPUD_.
CONSTANTS = """
FOREVER=18446744073709551615 NO_PARENT=4294967295 OUTPUT_BYTES=1048576 DEFAULT_LOCAL_RESERVE=1024
MAX_COUNTERS=65536
OK=0 ERROR_INVALID_ARGUMENT=1 ERROR_NO_DAEMON=2 ERROR_DISCONNECTED=3 ERROR_PROTOCOL=4
    ERROR_NOT_FOUND=5 ERROR_NO_DEVICE=6 ERROR_OUT_OF_MEMORY=7 ERROR_LIMIT=8 ERROR_DENIED=9
    ERROR_BAD_MODULE=10 ERROR_BUILD_FAILED=11 ERROR_BAD_POINTER=12 ERROR_BAD_GEOMETRY=13
    ERROR_UNSUPPORTED=14 ERROR_NOT_READY=15 ERROR_NOT_AVAILABLE=16 ERROR_DEVICE_FAULT=17
    ERROR_JOB_TIMEOUT=18 ERROR_CANCELLED=19 ERROR_MEMORY_LOST=20 ERROR_SHUTTING_DOWN=21
    ERROR_SYSTEM=22 ERROR_EXISTS=23 STATUS_WIDEST=2147483647
TYPE_UNKNOWN=0 TYPE_BOOL=1 TYPE_I8=2 TYPE_U8=3 TYPE_I16=4 TYPE_U16=5 TYPE_I32=6 TYPE_U32=7
    TYPE_I64=8 TYPE_U64=9 TYPE_F16=10 TYPE_F32=11 TYPE_F64=12 TYPE_C64=13 TYPE_C128=14
    TYPE_WIDEST=2147483647
FP_DENORM=1 FP_INF_NAN=2 FP_ROUND_TO_NEAREST=4 FP_ROUND_TO_ZERO=8 FP_ROUND_TO_INF=16 FP_FMA=32
    FP_CORRECTLY_ROUNDED_DIVIDE_SQRT=64 FP_SOFT_FLOAT=128
MEMORY_UNKNOWN=0 MEMORY_HOST=1 MEMORY_DEVICE=2 MEMORY_SHARED=3 MEMORY_WIDEST=2147483647
BUFFER_WITH_MAKER=0 BUFFER_UNTIL_REMOVED=1 BUFFER_WIDEST=2147483647
TO_DEVICE=0 TO_HOST=1 DIRECTION_WIDEST=2147483647
ARG_VALUE=0 ARG_POINTER=1 ARG_LOCAL=2 ARG_WORD=3 ARG_WIDEST=2147483647
PARAM_CONSTANT_SPACE=1 PARAM_CONST=2 PARAM_RESTRICT=4 PARAM_VOLATILE=8
PRIORITY_NORMAL=0 PRIORITY_LOW=1 PRIORITY_HIGH=2 PRIORITY_WIDEST=2147483647
PROFILING_JOBS=0 PROFILING_BATCHES=1 PROFILING_NONE=2 PROFILING_WIDEST=2147483647
FAULT_NONE=0 FAULT_OWN=1 FAULT_NEIGHBOUR=2 FAULT_UNKNOWN=3 FAULT_WIDEST=2147483647
ARG_IMAGE=5 ARG_SAMPLER=6 PARAM_IMAGE_1D=64 PARAM_IMAGE_2D=128 PARAM_IMAGE_3D=256
PARAM_IMAGE_ARRAY=512 PARAM_IMAGE_BUFFER=1024 PARAM_IMAGE_READ=16 PARAM_IMAGE_WRITE=32
"""

# Functions, without their xpud_.
VERSIONS = {
    "XPUD_1": """
        alloc alloc_with arg_bytes arg_f32 arg_f64 arg_i32 arg_i64 arg_local arg_pointer arg_scalar
        arg_u32 arg_u64 buffer_open buffer_publish buffer_remove connect connection_retain
        context_close context_connection context_device context_open context_retain copy
        device_count device_find device_find_uuid device_for_rank device_get_info disconnect
        event_duration event_test event_wait fill fit_block_size free host_task kernel_get_info
        kernel_module largest_group last_error launch module_context module_find_kernel
        module_get_info module_get_kernel module_load module_load_builtin module_load_file
        module_unload open pointer_query pool_get_stats pool_trim property_is_default
        queue_acknowledge queue_clear_error queue_close queue_context queue_get_fd queue_open
        queue_set_label queue_wait queue_wait_for_event range_cover record_copy record_fill
        record_launch recording_close recording_open recording_set_arg replay status_name
        type_from_numpy type_size type_to_numpy usable_local_memory version
    """,
    "XPUD_2": """
        binary_free compile copy_region event_start_time launch_with link module_get_binary
        queue_read_output
    """,
    "XPUD_3": """
        buffer_publish_any context_reserve_staging device_get_usage
        compile_portable last_fault link_portable module_get_portable module_get_signature
        module_load_with module_prefetch_kernel module_variable
        host_copy_address migrate
        counter_fail counter_read counter_set counter_times counter_wait counters_close
        counters_count counters_open counters_open_named counters_publish queue_signal
        queue_wait_for_counter record_signal record_wait queue_room
    """,
}


def declared_fields():
    """Yields each public struct's name with those of its fields. A union is one field."""
    code = re.sub(r"union \{.*?\}", "union", header_code(), flags=re.S)
    for struct, body in re.findall(r"typedef struct (\w+) \{(.*?)\}", code, re.S):
        yield struct, re.findall(r"(\w+)(?:\[\w+\])?;", body)


def print_from_c(calls):
    """Runs printf with each of these lists of arguments, and returns the words."""
    body = "".join(f"printf({arguments});\n" for arguments in calls)
    Path("show.c").write_text(f"#include <stdio.h>\n#include <xpud.h>\nint main(void) {{{body}}}\n")
    compile_c("show.c", "show")
    return output_of("./show").split()


def measure_layouts():
    calls = []
    for struct, fields in declared_fields():
        calls.append(f'"{struct}=%zu ", sizeof({struct})')
        calls += [f'"{field}=%zu+%zu ", offsetof({struct}, {field}), '
                  f'sizeof((({struct} *)0)->{field})' for field in fields]
    return print_from_c(calls)


def measure_constants():
    names = dict.fromkeys(re.findall(r"\bXPUD_(?!H\b|VERSION_)(\w+)", header_code()))
    return print_from_c(f'"{name}=%llu ", (unsigned long long)XPUD_{name}' for name in names)


class Abi(Case):
    maxDiff = None

    @needs("cc")
    def test_every_struct_keeps_its_layout(self):
        self.assertEqual(measure_layouts(), LAYOUTS.split())

    @needs("cc")
    def test_every_constant_keeps_its_value(self):
        self.assertEqual(set(measure_constants()), set(CONSTANTS.split()))

    @needs("nm", "readelf")
    def test_every_function_keeps_its_version(self):
        exported = re.findall(r" T (\S+)", output_of("nm", "-D", "--defined-only", LIBRARY))
        self.assertEqual(set(exported), {f"xpud_{name}@@{version}" for version in VERSIONS
                                         for name in VERSIONS[version].split()})
        self.assertRegex(output_of("readelf", "-d", LIBRARY), r"SONAME.*\[libxpud\.so\.1\]")


if __name__ == "__main__":
    main()
