// title = "check_for_and_take_source_seq_entry fails on a statement expression as an operand of asm"
// stage = "cudafe++"
// kind = "internal-error"
// symptom = "check_for_and_take_source_seq_entry: wrong entry"
// input = "valid"
// options = "-c"
// fails_on = ["12.9", "13.0", "13.5"]
// works_on = []
//
// [workaround]
// advice = "Compute the operand first."
// replace = 'asm("" : : "r"(({ int b = a; b; })));'
// with = 'int c = ({ int b = a; b; }); asm("" : : "r"(c));'

void f(int a) { asm("" : : "r"(({ int b = a; b; }))); }
