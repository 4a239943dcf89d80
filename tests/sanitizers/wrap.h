// Puts a function in front of another, through the linker's --wrap. The build wraps every mangled
// name that it finds in a file of wrappers.
#pragma once

// Declares `name` as the wrapper of `symbol`, and Real`name` as `symbol` itself. A member function's first
// parameter is its object.
#define GEMMD_WRAP(symbol, name, result, ...)           \
  result Real##name(__VA_ARGS__) asm("__real_" symbol); \
  result name(__VA_ARGS__) asm("__wrap_" symbol)
