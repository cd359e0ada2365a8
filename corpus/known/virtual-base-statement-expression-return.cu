// title = "determine_dynamic_init_for_class_init fails on a return of a class with a virtual base from a statement expression"
// stage = "cudafe++"
// kind = "internal-error"
// symptom = "determine_dynamic_init_for_class_init: not bitwise copy, no routine"
// input = "invalid"
// options = "-c"
// fails_on = ["12.9", "13.0", "13.5"]
// works_on = []

struct A {} struct B : virtual A {}() { [] {return ({return ((B *) 0)[7]})} }
