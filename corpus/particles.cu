// flags: -std=c++20 --expt-relaxed-constexpr
template <class T, int N> struct Vector {
  T at[N];
  constexpr Vector operator+(Vector other) const {
    for (int i = 0; i < N; ++i) other.at[i] += at[i];
    return other;
  }
  constexpr Vector operator*(T factor) const {
    Vector scaled = *this;
    for (T &value : scaled.at) value *= factor;
    return scaled;
  }
};

struct Particle {
  Vector<double, 3> position, velocity;
  union {
    double charge;
    char tag[8];
  };
};

__constant__ Vector<double, 3> gravity = {{0, 0, -9}};

__global__ void advance(Particle *particles, double step) {
  Particle &particle = particles[threadIdx.x];
  particle.velocity = particle.velocity + gravity * step;
  particle.position = particle.position + particle.velocity * step;
  if (particle.position.at[2] <= 0) particle.tag[0] = 1;
}
