// flags: -std=c++20
struct Slot {
  unsigned key;
  int count : 20;
  int age : 12;
};

constexpr __device__ unsigned mix(unsigned key) {
  key ^= key >> 16;
  key *= 2246822519u;
  return key ^ key >> 13;
}

__global__ void insert(Slot *table, const unsigned *keys, long size) {
  auto probe = [=](unsigned key, int attempt) { return table + (mix(key) + attempt * attempt) % size; };
  unsigned key = keys[threadIdx.x];
  for (int attempt = 0; attempt < 8; ++attempt) {
    Slot *slot = probe(key, attempt);
    unsigned owner = atomicCAS(&slot->key, 0, key);
    if (owner == 0 || owner == key) {
      slot->count++;
      break;
    }
    slot->age += 1;
  }
}
