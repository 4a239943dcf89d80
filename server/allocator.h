// Keeps tcmalloc's spare memory small. In a program without it, these do nothing.
#pragma once

namespace gemmd {

// By default, threads' caches grow to 32 MiB in all, however few cores there are to use them.
void FitAllocatorToCores(int cores);

// It would otherwise keep all that the start, or the largest burst, ever needed.
void GiveBackFreedMemory();

}  // namespace gemmd
