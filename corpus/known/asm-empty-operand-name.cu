// title = "SIGSEGV on an empty operand name in asm"
// stage = "cudafe++"
// kind = "signal"
// symptom = "SIGSEGV"
// input = "invalid"
// options = "-c"
// fails_on = ["12.9", "13.0", "13.5"]
// works_on = []

f() { asm("" : []) }
