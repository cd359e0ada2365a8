// title = "the stub misspells a kernel parameter's type whose name is beyond ASCII"
// stage = "host"
// kind = "bad-output"
// symptom = "rejects generated host code: _ has incomplete type"
// input = "valid"
// options = "-c"
// fails_on = ["12.9", "13.0", "13.5"]
// works_on = []
//
// [workaround]
// advice = "Spell the name in ASCII."
// replace = "Größe"
// with = "Groesse"

struct Größe {};
__global__ void k(Größe) {}
