enum class A : __int128 {B = 2};
