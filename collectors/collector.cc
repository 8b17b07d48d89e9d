#include "collectors/collector.h"

#include <cstring>

namespace elf {
namespace {

void shed(Table& table, std::vector<Tensor>& spares, int rows_kept, const Allocator& allocator) {
  for (std::size_t key = 0; key < spares.size(); ++key) {
    const Tensor& tensor = table.tensors()[key];
    if (tensor.memory.use_count() == 1) continue;
    Tensor& spare = spares[key];
    if (spare.memory.use_count() != 1) spare = Tensor::empty(tensor.dtype, tensor.shape, allocator);
    std::memcpy(spare.memory.get(), tensor.memory.get(), rows_kept * table.column(key).row_bytes);
    table.swap_tensor(key, spare);
  }
}

}  // namespace

Collector::Collector(const Channel& spec, int channel_index, const Device& where, int device_index)
    : Batch{Table(spec.inputs, std::int64_t{spec.history} * spec.batch_size, where.allocator),
            Table(spec.replies, spec.batch_size, where.allocator), channel_index, device_index},
      pieces(spec.batch_size),
      spare_inputs_(spec.inputs.size()),
      spare_replies_(spec.replies.size()) {}

void Collector::check_replies() const {
  if (replies.specs().empty()) return;
  for_each_piece(0, rows,
                 [](const Piece& piece, const Slice& slice) { piece.task->actor->check(slice); });
}

void Collector::shed_shared_tensors(const Allocator& allocator) {
  shed(inputs, spare_inputs_, 0, allocator);
  shed(replies, spare_replies_, rows, allocator);
}

}  // namespace elf
