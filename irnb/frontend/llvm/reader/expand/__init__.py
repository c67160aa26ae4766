"""What LLVM has and our IR lacks, built from our own instructions. Nothing here reads text."""
