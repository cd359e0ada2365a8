// flags: -std=c++20 -arch=sm_100
__float128 a{};
