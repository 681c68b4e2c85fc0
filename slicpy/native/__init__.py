"""Machine code: an LLVM IR builder, vector maths, and the just-in-time compiler."""
