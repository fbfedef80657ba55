/*
 * A program for NVIDIA's runtime. Its argument chooses what it does:
 *
 *   results    prints sums that kernels, a graph and stream-ordered memory have made
 *   quota      asks for 3 GiB and for 256 MiB in each way, and prints the errors
 *   stacks     runs a kernel whose stacks no call shows, and waits for a line
 *   captures   captures 1,000 graphs while another thread launches, and prints how many worked
 *   launches   for each line that it reads, prints the microseconds of a launch
 *   gaps       for each "START END" that it reads, launches and waits until END, and prints the
 *              longest time since START in which no kernel ended
 */
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <cuda.h>
#include <string>
#include <thread>
#include <time.h>

#define CHECK(call)                                              \
    if (int error = (call)) {                                    \
        fprintf(stderr, "line %d: error %d\n", __LINE__, error); \
        exit(1);                                                 \
    }

static double now_s()
{
    timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec + now.tv_nsec * 1e-9;
}

__global__ void nothing()
{
}

__global__ void spin(long cycles)
{
    for (long start = clock64(); clock64() - start < cycles;) {
    }
}

__global__ void add(unsigned *sum, unsigned value)
{
    atomicAdd(sum, value + threadIdx.x);
}

__global__ void use_stack(unsigned *sum, unsigned step)
{
    volatile unsigned values[1024];
    for (unsigned i = 0; i < 1024; i++)
        values[i * step % 1024] = i;
    *sum = values[step];
}

static unsigned *new_sum()
{
    unsigned *sum;
    CHECK(cudaMalloc(&sum, sizeof *sum));
    CHECK(cudaMemset(sum, 0, sizeof *sum));
    CHECK(cudaDeviceSynchronize());
    return sum;
}

static unsigned read_sum(const unsigned *sum)
{
    unsigned value;
    CHECK(cudaDeviceSynchronize());
    CHECK(cudaMemcpy(&value, sum, sizeof value, cudaMemcpyDeviceToHost));
    return value;
}

static cudaStream_t new_stream()
{
    cudaStream_t stream;
    CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    return stream;
}

static cudaError_t run_graph_with_memory(cudaStream_t stream, size_t bytes, unsigned *sum)
{
    void *memory;
    cudaGraph_t graph;
    cudaGraphExec_t exec;
    CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    CHECK(cudaMallocAsync(&memory, bytes, stream));
    add<<<1, 32, 0, stream>>>(sum, 7);
    CHECK(cudaFreeAsync(memory, stream));
    CHECK(cudaStreamEndCapture(stream, &graph));
    if (cudaError_t error = cudaGraphInstantiate(&exec, graph, 0))
        return error;
    CHECK(cudaGraphLaunch(exec, stream));
    CHECK(cudaStreamSynchronize(stream));
    CHECK(cudaGraphExecDestroy(exec));
    return cudaGraphDestroy(graph);
}

static void results()
{
    for (int round = 0; round < 2; round++) {
        unsigned *sum = new_sum();
        for (unsigned i = 0; i < 1000; i++)
            add<<<4, 64>>>(sum, i);
        spin<<<1, 1>>>(400000000);
        CHECK(run_graph_with_memory(new_stream(), 1 << 20, sum));
        printf("%u\n", read_sum(sum));
        CHECK(cudaDeviceReset());
    }
}

static void quota()
{
    unsigned *sum = new_sum();
    cudaStream_t stream = new_stream();
    cudaChannelFormatDesc format = cudaCreateChannelDesc<float4>();
    CUmemAllocationProp placement = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                     .location = {CU_MEM_LOCATION_TYPE_DEVICE, 0}};
    for (size_t bytes : {3UL << 30, 256UL << 20}) {
        void *memory;
        size_t pitch;
        cudaArray_t array;
        CUmemGenericAllocationHandle handle;
        printf("%d", cudaMalloc(&memory, bytes) ?: cudaFree(memory));
        printf(" %d", cudaMallocPitch(&memory, &pitch, 1 << 16, bytes >> 16) ?: cudaFree(memory));
        printf(" %d", cudaMallocAsync(&memory, bytes, stream) ?: cudaFreeAsync(memory, stream));
        printf(" %d", cudaMallocArray(&array, &format, 16384, bytes >> 18) ?: cudaFreeArray(array));
        printf(" %d", cuMemCreate(&handle, bytes, &placement, 0) ?: cuMemRelease(handle));
        printf(" %d\n", run_graph_with_memory(stream, bytes, sum));
    }
}

static void stacks()
{
    unsigned *sum = new_sum();
    use_stack<<<1, 1>>>(sum, 3);
    printf("%u\n", read_sum(sum));
    getchar();
}

static void captures()
{
    unsigned *sum = new_sum();
    cudaStream_t stream = new_stream(), joined = new_stream(), beside = new_stream();
    cudaEvent_t event;
    CHECK(cudaEventCreate(&event));
    spin<<<1, 1, 0, beside>>>(1);
    add<<<1, 1, 0, joined>>>(sum, 0);
    std::atomic<bool> done(false);
    std::thread other([&] {
        while (!done) {
            spin<<<1, 1, 0, beside>>>(100000);
            std::this_thread::sleep_for(std::chrono::microseconds(300));
        }
    });
    for (int i = 0; i < 1000; i++) {
        cudaGraph_t graph;
        cudaGraphExec_t exec;
        spin<<<1, 1, 0, joined>>>(400000);
        CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
        CHECK(cudaEventRecord(event, stream));
        CHECK(cudaStreamWaitEvent(joined, event));
        add<<<1, 1, 0, joined>>>(sum, 1);
        std::this_thread::sleep_for(std::chrono::microseconds(i % 4 * 700));
        CHECK(cudaEventRecord(event, joined));
        CHECK(cudaStreamWaitEvent(stream, event));
        CHECK(cudaStreamEndCapture(stream, &graph));
        CHECK(cudaGraphInstantiate(&exec, graph, 0));
        CHECK(cudaGraphLaunch(exec, stream));
        CHECK(cudaGraphExecDestroy(exec));
        CHECK(cudaGraphDestroy(graph));
    }
    done = true;
    other.join();
    printf("%u\n", read_sum(sum));
}

static void launches()
{
    constexpr int COUNT = 20000;
    cudaStream_t stream = new_stream();
    nothing<<<1, 1, 0, stream>>>();
    puts("ready");
    while (getchar() != EOF) {
        double start_s = now_s();
        for (int i = 0; i < COUNT; i++)
            nothing<<<1, 1, 0, stream>>>();
        CHECK(cudaStreamSynchronize(stream));
        printf("%f\n", (now_s() - start_s) * 1e6 / COUNT);
    }
}

static void gaps()
{
    new_sum();
    puts("ready");
    for (double start_s, end_s; scanf("%lf %lf", &start_s, &end_s) == 2;) {
        double longest_s = 0;
        for (double last_s = now_s(); last_s < end_s;) {
            spin<<<1, 1>>>(400000);
            CHECK(cudaDeviceSynchronize());
            double ended_s = now_s();
            longest_s = std::max(longest_s, ended_s - std::max(last_s, start_s));
            last_s = ended_s;
        }
        printf("%f\n", longest_s);
    }
}

int main(int argc, char **argv)
{
    static const struct {
        std::string name;
        void (*run)();
    } works[] = {{"results", results},   {"quota", quota},       {"stacks", stacks},
                 {"captures", captures}, {"launches", launches}, {"gaps", gaps}};
    setvbuf(stdout, nullptr, _IOLBF, 0);
    for (const auto &work : works) {
        if (argc == 2 && work.name == argv[1]) {
            work.run();
            return 0;
        }
    }
    return 2;
}
