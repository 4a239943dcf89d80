#include "server/store/tensor_store.h"
#include "server/store/upload.h"
#include "tensor/retry_hint.h"
#include "tests/support/fake_clock.h"
#include "tests/support/testing.h"

namespace gemmd {
namespace {

class StoreTest : public testing::Test {
 protected:
  absl::StatusOr<TensorHandle> Send(const Tensor& tensor, const StorageOptions& options = {},
                                    int64_t piece = kMiB) {
    ABSL_ASSIGN_OR_RETURN(const auto upload, Upload::Begin(resources_, tensor.spec(), options));
    for (Part part : kAllParts) {
      for (size_t offset = 0; offset < tensor.part(part).size(); offset += piece) {
        ABSL_RETURN_IF_ERROR(upload->Append(part, tensor.part(part).Subcord(offset, piece)));
      }
    }
    return upload->Finish();
  }

  TensorHandle Handle(uint64_t seed) { return Send(RandomTensor({kF32, {4, 64}}, seed)).value(); }

  Resources resources_{OpenCpuDevice(), kMiB, kMiB};
  FakeClock clock_;
  TensorStore store_{clock_};
};

TEST_F(StoreTest, TheDigestFollowsContentAndStorageButNotChunks) {
  const Tensor tensor = RandomTensor({kF32, {4, 64}}, 1);
  const std::string digest = Send(tensor).value()->digest;
  EXPECT_EQ(Send(tensor, {}, 7).value()->digest, digest);
  EXPECT_NE(Handle(2)->digest, digest);
  EXPECT_NE(Send(Tensor::Create({kF32, {64, 4}}, {tensor.part(Part::kValues)}).value()).value()->digest,
            digest);
  EXPECT_NE(Send(tensor, {kInt4, 32}).value()->digest, Send(tensor, {kInt4, 64}).value()->digest);
}

TEST_F(StoreTest, ANameNeverChangesItsContent) {
  const TensorHandle first = store_.Put("w", Handle(1)).value();
  EXPECT_EQ(store_.Put("w", Handle(1)).value(), first);
  EXPECT_THAT(store_.Put("w", Handle(2)), Fails(StatusCode::kAlreadyExists, "already holds other content"));
  EXPECT_THAT(store_.Get("w", "0"), Fails(StatusCode::kFailedPrecondition, first->digest));
  EXPECT_THAT(store_.Delete("w", "0"), Fails(StatusCode::kFailedPrecondition, "digest"));
  EXPECT_THAT(store_.Get("x\n"), Fails(StatusCode::kNotFound, "\"x\\n\""));
  EXPECT_THAT(store_.Put("x\n", first), IsInvalid("control character"));
  EXPECT_THAT(store_.Put(std::string(513, 'x'), first), IsInvalid("1 to 512 bytes"));
}

TEST_F(StoreTest, ATensorInUseOutlivesItsName) {
  TensorHandle handle = store_.Put("w", Handle(1)).value();
  ASSERT_THAT(store_.Delete("w"), IsOk());
  EXPECT_THAT(store_.Get("w"), Fails(StatusCode::kNotFound, "w"));
  EXPECT_GT(resources_.store.used_bytes(), 0);
  handle.reset();
  EXPECT_EQ(resources_.store.used_bytes(), 0);
}

TEST_F(StoreTest, OnlyIdleTensorsExpire) {
  for (const char* name : {"idle", "kept", "used"})
    ASSERT_THAT(store_.Put(name, Handle(1), absl::Minutes(1)), IsOk());
  ASSERT_THAT(store_.Put("kept", Handle(1)), IsOk());
  clock_.AdvanceTime(absl::Seconds(40));
  ASSERT_THAT(store_.Get("used"), IsOk());
  clock_.AdvanceTime(absl::Seconds(40));
  store_.Expire();
  EXPECT_THAT(store_.List("", "", 9), ElementsAre(testing::Key("kept"), testing::Key("used")));
}

TEST_F(StoreTest, ListsByPrefixInPages) {
  for (const char* name : {"a", "b", "b1", "b2", "c"}) ASSERT_THAT(store_.Put(name, Handle(1)), IsOk());
  EXPECT_THAT(store_.List("b", "", 2), ElementsAre(testing::Key("b"), testing::Key("b1")));
  EXPECT_THAT(store_.List("b", "b1", 2), ElementsAre(testing::Key("b2")));
}

TEST_F(StoreTest, FailedUploadsGiveTheirMemoryBack) {
  EXPECT_THAT(Upload::Begin(resources_, {kF32, {1024, 1024}}),
              Fails(StatusCode::kResourceExhausted, "no room for 4 MiB: 0 B of 1 MiB"));
  EXPECT_THAT(Upload::Begin(resources_, {kF32, {8}}).value()->Finish(), IsInvalid("data has 0 bytes"));
  EXPECT_THAT(Send(With(RandomTensor(Int4Spec(1, 8, 0, true), 1), Part::kZeroPoints, absl::Cord("\x10"))),
              IsInvalid("holds 16"));
  EXPECT_EQ(resources_.store.used_bytes(), 0);
}

TEST(BudgetTest, HintsAtARetryOnlyIfWaitingCanHelp) {
  Budget budget("queue", 100, 5);
  Reservation held = budget.Reserve(60).value();
  EXPECT_EQ(RetryHintMs(budget.Reserve(41).status()), 5);
  EXPECT_EQ(RetryHintMs(budget.Reserve(101).status()), 0);
  EXPECT_THAT(budget.Reserve(40), IsOk());
  EXPECT_EQ(budget.used_bytes(), 60);
  held.MakeLasting();
  EXPECT_EQ(RetryHintMs(budget.Reserve(41).status()), 0);
}

}  // namespace
}  // namespace gemmd
