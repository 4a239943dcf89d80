// Stores a weight and multiplies by it. Usage: example HOST:PORT
#include <gemmd/client.h>

#include <iostream>

namespace {

absl::Status Run(const char* address) {
  using gemmd::DType;
  using gemmd::Tensor;
  ABSL_ASSIGN_OR_RETURN(const gemmd::Client client, gemmd::Client::Connect(address));
  ABSL_ASSIGN_OR_RETURN(const Tensor weights,
                        Tensor::FromValues(DType::kFloat32, {2, 3}, {1, 2, 3, 4, 5, 6}));
  ABSL_ASSIGN_OR_RETURN(const Tensor x, Tensor::FromValues(DType::kFloat32, {3}, {1, 10, 100}));

  ABSL_ASSIGN_OR_RETURN(const gemmd::StoredTensor w, client.Put(weights));  // It goes when the client closes.
  ABSL_ASSIGN_OR_RETURN(const gemmd::MatmulResult y, client.Linear(x, w));
  for (double value : y.tensor.Values()) std::cout << value << ' ';
  std::cout << "from " << y.kernel << " on " << y.device << " in " << y.timing.total << '\n';
  return absl::OkStatus();
}

}  // namespace

int main(int argc, char** argv) {
  const absl::Status status = Run(argc > 1 ? argv[1] : "127.0.0.1:50051");
  if (!status.ok()) std::cerr << status.message() << '\n';
  return status.ok() ? 0 : 1;
}
