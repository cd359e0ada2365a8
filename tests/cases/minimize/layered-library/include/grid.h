// A library in the usual style: traits choose the types, and the work is done several calls down.
#pragma once
#include <map>
#include <memory>
#include <string>
#include <tuple>
#include <type_traits>
#include <vector>

namespace grid {
namespace detail {
union Tag {
  unsigned kind : 3;
  unsigned word;
};
struct NoTag {
  unsigned word;
};

template <class T> struct traits {
  using value_type = std::remove_cv_t<std::remove_reference_t<T>>;
  static constexpr bool is_tagged = std::is_floating_point_v<value_type> && sizeof(value_type) > 4;
  using tag_type = std::conditional_t<is_tagged, Tag, NoTag>;
};

template <class Traits, class = void> struct storage;
template <class Traits> struct storage<Traits, std::enable_if_t<std::is_arithmetic_v<typename Traits::value_type>>> {
  using tag_type = typename Traits::tag_type;
  __device__ static unsigned stamp(int index) {
    tag_type tag{1};
    return tag.word + index;
  }
};

template <class... Columns> struct row {
  using last = std::tuple_element_t<sizeof...(Columns) - 1, std::tuple<Columns...>>;
  __device__ unsigned operator()(int index) const { return storage<traits<const last &>>::stamp(index); }
};

template <class Row> __global__ void fill(unsigned *out, Row row) { out[threadIdx.x] = row(threadIdx.x); }
}  // namespace detail

template <class... Columns> class table {
  std::shared_ptr<unsigned> stamps;
  std::map<std::string, std::vector<int>> groups;

 public:
  void group(const std::string &name, int row) { groups[name].push_back(row); }
  void reset() { detail::fill<<<1, 32>>>(stamps.get(), detail::row<Columns...>{}); }
};
}  // namespace grid
