// Chains and kept results, through the C++ client and the bare stub.
#include <atomic>
#include <thread>

#include "tests/end_to_end/fixture.h"
#include "tests/end_to_end/messages.h"

namespace gemmd {
namespace {

class ChainsTest : public ServerTest {
 protected:
  StoredTensor Store(const TensorSpec& spec) { return client().Put(RandomTensor(spec, ++seed_)).value(); }

  uint64_t seed_ = 0;
};

Tensor Times(const Tensor& first, const Tensor& second) {
  std::vector<double> products = first.Values();
  std::ranges::transform(products, second.Values(), products.begin(), std::multiplies());
  return Numbers(first.spec().dtype, first.spec().shape, products);
}

TEST_F(ChainsTest, AGatedMlpGivesItsStepsBitsAloneOrAmongOtherCallers) {
  const MatmulCall silu{.options = {.activation = Activation::kSilu}};
  for (const bool int4 : {true, false}) {
    const auto weight = [&](int64_t n, int64_t k) {
      return Store(int4 ? Int4Spec(n, k) : TensorSpec{kBf16, {n, k}});
    };
    const StoredTensor gate = weight(1400, 512);
    const StoredTensor up = weight(1400, 512);
    const StoredTensor down = weight(512, 1400);
    std::atomic<int> merged = 0;
    std::vector<std::jthread> callers;
    for (const int64_t rows : {1, 1, 1, 1, 2, 2, 3, 4, 100}) {
      callers.emplace_back([&, rows, seed = callers.size()] {
        const Tensor x = RandomTensor({kBf16, {rows, 512}}, seed);
        const Tensor hidden =
            Times(client().Linear(x, up).value().tensor, client().Linear(x, gate, silu).value().tensor);
        const Tensor expected = client().Linear(hidden, down).value().tensor;
        Chain mlp;
        const ChainStep gates = mlp.Linear(x, gate, silu);
        mlp.Linear(mlp.Linear(x, up, {.times = gates}), down);
        for (int i = 0; i < 30; ++i) {
          const MatmulResult result = client().Run(mlp).value();
          EXPECT_EQ(result.tensor, expected);
          merged += result.batch_size > 1;
        }
      });
    }
    callers.clear();
    EXPECT_GT(merged, 0);
  }
}

TEST_F(ChainsTest, AnEarlierResultCanBeAnyOperandAndOnlyMarkedOnesComeBack) {
  const Tensor x = RandomTensor({kBf16, {256, 256}}, 1);
  const Tensor row = RandomTensor({kBf16, {256}}, 2);
  const Tensor square = client().Matmul(x, x).value().tensor;
  const Tensor bias = client().Matmul(row, x).value().tensor;
  Chain chain;
  const ChainStep first = chain.Matmul(x, x, {.returned = true});
  const ChainStep second = chain.Matmul(row, x);
  chain.Matmul(Numbers(kBf16, {0, 256}, {}), x, {.returned = true});
  chain.Linear(first, first, {.c = first, .bias = second});
  const MatmulResult result = client().Run(chain).value();
  EXPECT_EQ(result.tensor, client().Linear(square, square, {.c = square, .bias = bias}).value().tensor);
  ASSERT_EQ(result.earlier.size(), 3);
  EXPECT_EQ(result.earlier[0].tensor, square);
  EXPECT_EQ(result.earlier[1].tensor, Tensor());
  EXPECT_EQ(result.earlier[2].tensor, Numbers(kBf16, {0, 256}, {}));
  EXPECT_FALSE(result.earlier[1].kernel.empty());
}

TEST_F(ChainsTest, ALargeLastResultComesInChunks) {
  const Tensor column = RandomTensor({kF32, {4200, 1}}, 1);
  Chain chain;
  const ChainStep doubled = chain.Matmul(column, Numbers(kF32, {1, 1}, {2}), {.returned = true});
  chain.Linear(doubled, column);
  const MatmulResult result = client().Run(chain).value();
  EXPECT_EQ(result.tensor, client().Linear(result.earlier[0].tensor, column, {.whole = true}).value().tensor);
}

TEST_F(ChainsTest, AKeptResultIsAStoredTensorLikeAnyOther) {
  for (const Shape& shape : {Shape{0, 3}, Shape{5, 3}, Shape{1'000'000, 3}}) {
    const Tensor a = RandomTensor({kF32, shape}, 1);
    const Tensor b = RandomTensor({kF32, {3, 2}}, 2);
    const Tensor expected = client().Matmul(a, b, {.whole = true}).value().tensor;
    const StoredTensor kept = client().Matmul(a, b, {.keep = "kept"}).value().kept.value();
    EXPECT_EQ(client().Get(kept).value(), expected);
    EXPECT_EQ(client().Matmul(a, b, {.keep = "kept"}).value().kept.value().digest, kept.digest);
    EXPECT_EQ(client().Put(expected, {.name = "kept"}).value().digest, kept.digest);
    EXPECT_EQ(client().Linear(kept, b).value().tensor,
              client().Linear(expected, b, {.whole = true}).value().tensor);
    EXPECT_THAT(client().Matmul(b, b, {.options = {.transpose_a = true}, .keep = "kept"}),
                Fails(StatusCode::kAlreadyExists, "keep: the name already holds"));
    EXPECT_THAT(client().Delete(kept), IsOk());
  }
  EXPECT_THAT(Matmul("keep { name: 'brief' idle_lifetime_seconds: 1 } " + Doubling(1)), IsOk());
  EXPECT_TRUE(MemoryComesBack());
}

TEST_F(ChainsTest, AChainThatFailsKeepsNothingAndNamesTheStep) {
  Start({"--store-bytes=1MiB", "--request-flops=1e8"});
  ASSERT_THAT(client().Put(Tensor(), {.name = "taken"}), IsOk());
  const std::string first = "earlier { keep { name: 'first' } " + Doubling(1) + " } ";
  const std::string uses_it = " a { step: 0 } b { tensor { shape: [0] dtype: 1 } } ";
  EXPECT_THAT(Matmul(first + "keep { name: 'taken' } " + Doubling(2)),
              Fails(StatusCode::kAlreadyExists, "step 1: keep: "));
  EXPECT_THAT(Matmul(first + "keep { name: 'first' } " + Doubling(2)),
              IsInvalid("step 1: keep: an earlier step also"));
  EXPECT_THAT(Matmul(first + "keep { name: 'large' } " + OuterProduct(600)),
              Fails(StatusCode::kResourceExhausted, "step 1: the result: the store has no room"));
  EXPECT_THAT(Matmul(first + uses_it), IsInvalid("step 1: a has no dimensions"));
  EXPECT_THAT(Matmul("earlier {" + uses_it + "} " + Doubling(1)),
              IsInvalid("step 0: a: step 0 does not come before"));
  EXPECT_THAT(Matmul(first + "a { input: 0 }"), IsInvalid("step 1: a: there is no input 0"));
  EXPECT_THAT(Matmul(first + "times: 0 " + OuterProduct(2)),
              IsInvalid("step 1: times: step 0 has shape [] but must have [2, 2]"));
  EXPECT_THAT(Matmul(first + "a { stored { name: 'nobody' } }"),
              Fails(StatusCode::kNotFound, "step 1: a: no tensor"));
  EXPECT_THAT(Matmul("earlier { " + first + Doubling(1) + " }"), IsInvalid("step 0: earlier, inputs"));
  const std::string large = "earlier { " + OuterProduct(6000) + " } ";
  EXPECT_THAT(Matmul(large + large + Doubling(1)),
              Fails(StatusCode::kResourceExhausted, "(--request-flops)"));
  std::string many;
  for (int i = 0; i < 32; ++i) many += "earlier {} ";
  EXPECT_THAT(Matmul(many), IsInvalid("32 steps at most, not 33"));
  EXPECT_EQ(client().List()->size(), 1);
  EXPECT_TRUE(Eventually([&] { return Info().store_used_bytes() == kKiB; }));
}

TEST_F(ChainsTest, TheClientNamesABadStepAndUploadsWhatAReplicaLacks) {
  const Tensor x = RandomTensor({kF32, {2, 3}}, 1);
  const StoredTensor weight = Store({kF32, {3, 3}});
  Chain chain;
  EXPECT_THAT(client().Run(chain), IsInvalid("no steps"));
  const ChainStep step = chain.Linear(chain.Linear(x, RandomTensor({kF32, {3, 3}}, 9)), weight);
  const Tensor expected = client().Run(chain).value().tensor;
  ASSERT_THAT(Client::Connect(address_).value().Delete({weight.name}), IsOk());
  EXPECT_EQ(client().Run(chain).value().tensor, expected);
  EXPECT_THAT(client().Matmul(step, weight), IsInvalid("a: a step's result can be used only in its chain"));
  Chain other;
  other.Linear(other.Linear(x, weight), weight);
  other.Linear(step, weight);
  EXPECT_THAT(client().Run(other), IsInvalid("step 2: a: it is not an earlier step of this chain"));
  chain.Matmul(step, x);
  EXPECT_THAT(client().Run(chain), IsInvalid("step 2: a has 3 columns but b has 2 rows"));
}

}  // namespace
}  // namespace gemmd
