#include <thrust/device_vector.h>
#include <thrust/iterator/counting_iterator.h>
#include <thrust/transform.h>

union Header {
  unsigned version : 5;
  unsigned word;
};

template <class Record> struct Blank {
  template <class Index> __device__ Record operator()(Index index) const {
    Record record{3};
    record.word |= static_cast<unsigned>(index) << 5;
    return record;
  }
};

void reset(thrust::device_vector<Header> &headers) {
  thrust::counting_iterator<int> first(0);
  thrust::transform(first, first + headers.size(), headers.begin(), Blank<Header>{});
}
