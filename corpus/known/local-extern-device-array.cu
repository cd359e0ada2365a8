// title = """"storage size isn't known" in the host code for a local extern __device__ array"""
// stage = "host"
// kind = "bad-output"
// symptom = "rejects generated host code: storage size of _ isn't known"
// input = "invalid"
// options = "-c"
// fails_on = ["12.9", "13.0", "13.5"]
// works_on = []

void f() { extern __device__ int a[]; }
