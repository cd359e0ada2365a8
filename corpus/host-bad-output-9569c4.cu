template <class> auto a = [] {};
template <class T> void f(T) {
  decltype(a<int>)(a<int>);
}
void g() {
  f(0);
}
