template <class V> struct A {
  friend int f(A *, int = sizeof(V));
};
int a = f((A<int> *) nullptr);
