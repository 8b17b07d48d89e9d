#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <span>

namespace elf::rts {

inline constexpr int kSide = 20;
inline constexpr int kCells = kSide * kSide;
inline constexpr float kAnywhere = 4 * kCells;  // Beyond any squared distance on the map.

// Cell centres are the whole numbers. Only +, -, ×, ÷ and square roots touch a place, and those
// round alike on every machine, which is what makes a replay exact.
struct Place {
  float x;
  float y;

  Place operator+(Place other) const { return {x + other.x, y + other.y}; }
  Place operator-(Place other) const { return {x - other.x, y - other.y}; }
  Place operator*(float factor) const { return {x * factor, y * factor}; }
  float dot(Place other) const { return x * other.x + y * other.y; }
  bool operator==(const Place&) const = default;
};

inline float squared_distance(Place a, Place b) { return (a - b).dot(a - b); }

// At most `reach` of the way.
inline Place stride(Place from, Place to, float reach) {
  const float length = std::sqrt(squared_distance(from, to));
  return length <= reach ? to - from : (to - from) * (reach / length);
}

constexpr bool on_map(int x, int y) { return x >= 0 && x < kSide && y >= 0 && y < kSide; }
// Any place within a side's length of the map.
inline int nearest_whole(float coordinate) {
  return static_cast<int>(coordinate + (kSide + 0.5F)) - kSide;
}
inline bool on_map(Place place) { return on_map(nearest_whole(place.x), nearest_whole(place.y)); }
inline int cell_of(Place place) { return nearest_whole(place.y) * kSide + nearest_whole(place.x); }
constexpr Place place_at(int x, int y) { return {static_cast<float>(x), static_cast<float>(y)}; }
constexpr Place centre_of(int cell) { return place_at(cell % kSide, cell / kSide); }

// Draws x and then y.
template <class Draw>
Place draw_place(const Draw& draw) {
  const int x = draw();
  return place_at(x, draw());
}

template <class Visit>
void for_each_neighbour(int cell, const Visit& visit) {
  if (cell % kSide > 0) visit(cell - 1);
  if (cell % kSide < kSide - 1) visit(cell + 1);
  if (cell >= kSide) visit(cell - kSide);
  if (cell < kCells - kSide) visit(cell + kSide);
}

// A vector whose room lies in the object, and whose copy costs only what is in use.
template <class T, int Capacity>
class FlatList {
  static_assert(std::is_trivially_copyable_v<T>);

 public:
  FlatList() {}  // NOLINT(modernize-use-equals-default): that would clear all the room.
  FlatList(const FlatList& other) { *this = other; }
  ~FlatList() = default;
  FlatList& operator=(const FlatList& other) {
    if (this != &other) std::copy_n(other.begin(), size_ = other.size_, begin());
    return *this;
  }

  int size() const { return size_; }
  bool empty() const { return size_ == 0; }
  bool full() const { return size_ == Capacity; }
  T* begin() { return items_.data(); }
  T* end() { return begin() + size_; }
  const T* begin() const { return items_.data(); }
  const T* end() const { return begin() + size_; }
  T& operator[](int index) { return items_[index]; }
  const T& operator[](int index) const { return items_[index]; }

  void clear() { size_ = 0; }
  T& push_back(const T& item) { return items_[size_++] = item; }
  void pop_back() { --size_; }
  void insert(int index, const T& item) {
    push_back(item);
    std::rotate(begin() + index, end() - 1, end());
  }
  void erase(int index) {
    std::move(begin() + index + 1, end(), begin() + index);
    --size_;
  }
  template <class Predicate>
  void erase_if(const Predicate& predicate) {
    size_ = static_cast<int>(std::remove_if(begin(), end(), predicate) - begin());
  }

 private:
  int size_ = 0;
  union {  // Leaves the room as it is found.
    std::array<T, Capacity> items_;
  };
};

}  // namespace elf::rts
