#pragma once

#include <cstdint>
#include <memory>

#include "kernels/cpu/elementwise.h"
#include "kernels/cpu/product.h"
#include "kernels/geometry.h"

// Block-sparse convolutions of any geometry. Boards are [boards][cells][channels], and filters are
// [blocks][taps][block][block].
namespace elf::cpu {

// Immutable, so any number of threads may run it. With the transposed layout and blocks, and the
// adjoint geometry, it is the input gradient.
class Convolution {
 public:
  // Takes the method that is quickest over so many boards. The layout and, unless it
  // `is_winograd`, the filters must outlive the result.
  static std::unique_ptr<Convolution> make(const Layout& layout, const float* filters,
                                           const Geometry& geometry, std::int64_t boards);
  virtual ~Convolution() = default;

  // y must not overlap x. With Winograd's method it may be the residual.
  virtual void run(const float* x, const Epilogue& epilogue, float* y, std::int64_t boards,
                   Part part) const = 0;

  // How many boards to pass at once: enough to share each weight, few enough to stay in cache.
  virtual int preferred_boards() const = 0;
  virtual bool is_winograd() const = 0;
  virtual std::int64_t weight_floats() const = 0;  // That a run reads.
};

// Writes the gradient of the filters.
void filter_gradient(const Layout& layout, const Geometry& geometry, const float* x,
                     const float* dy, std::int64_t boards, float* dfilters);

}  // namespace elf::cpu
