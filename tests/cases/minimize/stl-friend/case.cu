#include <functional>
#include <memory>
#include <string>
#include <unordered_map>

template <class Value> class Cache {
 public:
  void put(const std::string &key, Value value) { entries_[key] = std::make_shared<Value>(std::move(value)); }
  friend std::size_t footprint(const Cache &cache, std::size_t each = sizeof(Value)) { return cache.entries_.size() * each; }

 private:
  std::unordered_map<std::string, std::shared_ptr<Value>> entries_;
};

__global__ void touch(float *data) { data[threadIdx.x] += 1; }

std::size_t warm(const std::function<float(int)> &source) {
  Cache<float> cache;
  for (int i = 0; i < 8; ++i) cache.put(std::to_string(i), source(i));
  touch<<<1, 32>>>(nullptr);
  return footprint(cache);
}
