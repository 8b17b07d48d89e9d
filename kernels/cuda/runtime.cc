// A Gpu on the CUDA runtime.

#include <cuda.h>
#include <cuda_runtime.h>

#include <algorithm>

#include "elf_core/error.h"
#include "kernels/cuda/launch.h"

namespace elf::gpu {
namespace {

// Makes a device current for a while. Going back by cudaSetDevice would start a context on device
// 0, and take its memory, in each thread that had none.
class Visit {
 public:
  explicit Visit(int index) {
    cuCtxGetCurrent(&previous_);
    status_ = cudaSetDevice(index);
  }
  ~Visit() { cuCtxSetCurrent(previous_); }
  Visit(const Visit&) = delete;
  Visit& operator=(const Visit&) = delete;

  cudaError_t status() const { return status_; }

 private:
  CUcontext previous_ = nullptr;
  cudaError_t status_;
};

class Cuda final : public Gpu {
 public:
  explicit Cuda(int index) : index_(index) {
    int count = 0;
    const cudaError_t status = cudaGetDeviceCount(&count);
    require(status == cudaSuccess, "{}", cudaGetErrorString(status));
    require(index < count, "this machine has {} GPU(s)", count);
    const auto attribute = [&](cudaDeviceAttr name) {
      int value = 0;
      check(cudaDeviceGetAttribute(&value, name, index));
      return value;
    };
    require(attribute(cudaDevAttrComputeCapabilityMajor) >= 8,
            "it needs compute capability 8.0 or later");
    size_ = {attribute(cudaDevAttrMultiProcessorCount),
             attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin)};
  }

  Size size() const override { return size_; }

  Memory allocate(std::size_t bytes) const override {
    void* memory = nullptr;
    on_device([&] { return cudaMalloc(&memory, std::max<std::size_t>(bytes, 1)); });
    return owned<void*>(static_cast<std::byte*>(memory), cudaFree);
  }

  Memory allocate_pinned(std::size_t bytes) const override {
    void* memory = nullptr;
    on_device([&] {
      return cudaHostAlloc(&memory, std::max<std::size_t>(bytes, 1), cudaHostAllocPortable);
    });
    return owned<void*>(static_cast<std::byte*>(memory), cudaFreeHost);
  }

  Handle make_stream() const override {
    cudaStream_t stream = nullptr;
    on_device([&] { return cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking); });
    return owned(stream, cudaStreamDestroy);
  }

  // Node by node, since a stream's capture fails if any other thread synchronises meanwhile.
  Handle make_graph(std::span<const Call> calls) const override {
    cudaGraph_t graph = nullptr;
    on_device([&] { return cudaGraphCreate(&graph, 0); });
    const Handle keeper = owned(graph, cudaGraphDestroy);
    cudaGraphNode_t last = nullptr;
    for (const Call& call : calls) {
      with_kernel(call, [&](const cudaKernelNodeParams& kernel) {
        const cudaGraphNode_t before = last;
        return cudaGraphAddKernelNode(&last, graph, before != nullptr ? &before : nullptr,
                                      before != nullptr ? 1 : 0, &kernel);
      });
    }
    cudaGraphExec_t ready = nullptr;
    on_device([&] { return cudaGraphInstantiateWithFlags(&ready, graph, 0); });
    return owned(ready, cudaGraphExecDestroy);
  }

  void copy(void* stream, const Transfer& t) const override {
    const auto queue = static_cast<cudaStream_t>(stream);
    on_device([&] {
      return t.count == 1 ? cudaMemcpyAsync(t.to, t.from, t.bytes, cudaMemcpyDefault, queue)
                          : cudaMemcpy2DAsync(t.to, t.to_stride, t.from, t.from_stride, t.bytes,
                                              t.count, cudaMemcpyDefault, queue);
    });
  }

  void launch(void* stream, const Call& call) const override {
    with_kernel(call, [&](const cudaKernelNodeParams& k) {
      return cudaLaunchKernel(k.func, k.gridDim, k.blockDim, k.kernelParams, k.sharedMemBytes,
                              static_cast<cudaStream_t>(stream));
    });
  }

  void replay(void* stream, void* graph) const override {
    on_device([&] {
      return cudaGraphLaunch(static_cast<cudaGraphExec_t>(graph),
                             static_cast<cudaStream_t>(stream));
    });
  }

  void wait(void* stream) const override {
    on_device([&] { return cudaStreamSynchronize(static_cast<cudaStream_t>(stream)); });
  }

 private:
  void check(cudaError_t status) const {
    if (status == cudaSuccess) return;
    cudaGetLastError();
    require(status != cudaErrorMemoryAllocation,
            "cuda:{} is out of memory; use smaller batches or a smaller network", index_);
    fail("cuda:{} failed: {}", index_, cudaGetErrorString(status));
  }

  template <class Action>
  void on_device(const Action& action) const {
    const Visit visit(index_);
    check(visit.status());
    check(action());
  }

  // A failure to free is ignored: it means that the GPU, or the process, is ending.
  template <class Freed, class T>
  std::shared_ptr<T> owned(T* thing, cudaError_t (*free)(Freed)) const {
    return {thing, [index = index_, free](T* old) {
              const Visit visit(index);
              free(old);
            }};
  }

  template <class Action>
  void with_kernel(Call call, const Action& action) const {
    const Launch launch = Launch::of(call, size_);
    void* arguments[] = {&call};
    cudaKernelNodeParams kernel{};
    kernel.func = reinterpret_cast<void*>(launch.kernel);
    kernel.gridDim = dim3(launch.blocks);
    kernel.blockDim = dim3(launch.threads);
    kernel.sharedMemBytes = launch.shared_bytes;
    kernel.kernelParams = arguments;
    on_device([&] {
      if (launch.shared_bytes > 0) {
        check(cudaFuncSetAttribute(kernel.func, cudaFuncAttributeMaxDynamicSharedMemorySize,
                                   size_.shared_bytes));
      }
      return action(kernel);
    });
  }

  int index_;
  Size size_{};
};

}  // namespace
}  // namespace elf::gpu

elf::gpu::Gpu* elf_new_gpu(int index) { return new elf::gpu::Cuda(index); }
