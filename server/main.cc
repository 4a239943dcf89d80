#include "server/program.h"

int main(int argc, char** argv) { return gemmd::RunServer(argc, argv); }
