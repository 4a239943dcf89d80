#include "client/cli/load/worker.h"

#include <sys/prctl.h>

#include <algorithm>
#include <thread>
#include <utility>

namespace gemmd::load {
namespace {

constexpr auto kTick = std::chrono::milliseconds(2);
constexpr absl::Duration kPauseForUpload = absl::Milliseconds(10);

std::vector<double> Shares(const Workload& workload) {
  std::vector<double> shares(workload.probes.size());
  std::ranges::transform(workload.probes, shares.begin(), &Probe::share);
  return shares;
}

std::unique_ptr<Caller> NewCaller(const Caller::Context& context) {
  if (IsStream(context.load.transport)) return NewStreamCaller(context);
  return context.load.transport == Transport::kUnary ? NewUnaryCaller(context) : NewClientCaller(context);
}

}  // namespace

Worker::Worker(Run& run, const Load& load, int first_caller)
    : run_(run),
      load_(load),
      schedule_(load, Shares(run.target.workload), /*seed=*/first_caller),
      kinds_(run.target.workload.kinds.size()) {
  for (int index = first_caller; index < first_caller + load.callers; ++index) {
    grpc::GenericStub* stub =
        run.connections.empty() ? nullptr : run.connections[index % run.connections.size()].get();
    callers_.push_back(NewCaller({run.target, load_, stub, queue_, *this, index}));
  }
  for (int place = 0; place < load.window; ++place) {
    for (const auto& caller : callers_) room_.push_back(caller.get());
  }
}

void Worker::Work() {
  std::jthread pacer;
  if (load_.rate > 0) {
    pacer = std::jthread(&Worker::Pace, this);
  } else {
    const absl::MutexLock lock(mutex_);
    Advance();
  }
  bool ok = false;
  for (void* tag = nullptr; queue_.Next(&tag, &ok);) {
    const absl::MutexLock lock(mutex_);
    (*static_cast<Event*>(tag))(ok);
    Advance();
  }
}

void Worker::Pace() {
  prctl(PR_SET_TIMERSLACK, 1);  // By default a sleep may run 50 µs over.
  while (true) {
    absl::Duration pause = absl::Microseconds(100);  // With no room, it is answers that send the backlog.
    {
      const absl::MutexLock lock(mutex_);
      Advance();
      if (phase_ != kSending) return;
      if (!room_.empty()) pause = std::min(schedule_.next_arrival() - run_.Now(), absl::Milliseconds(20));
    }
    absl::SleepFor(pause);
  }
}

void Worker::Advance() {
  if (!retries_.empty()) Resend();
  if (phase_ == kSending) {
    for (std::optional<Ticket> ticket;
         !room_.empty() && !run_.stopped && (ticket = schedule_.Next(run_.Now())); room_.pop_front()) {
      room_.front()->Send(*ticket);
      unflushed_.push_back(room_.front());
    }
    for (Caller* caller : unflushed_) caller->Flush();
    unflushed_.clear();
    const absl::Duration now = run_.Now();
    if (!run_.stopped && !schedule_.Over(now)) return;
    backlog_ = schedule_.Backlog(now);
    phase_ = kDraining;
  }
  if (phase_ == kDraining && std::ssize(room_) == load_.callers * load_.window) {
    for (const auto& caller : callers_) caller->Close();
    phase_ = kClosing;
  }
  if (phase_ == kClosing && std::ranges::all_of(callers_, &Caller::idle)) {
    queue_.Shutdown();
    phase_ = kDone;
  }
}

void Worker::Resend() {
  const auto due = retries_.upper_bound(run_.Now());
  for (auto retry = retries_.begin(); retry != due; ++retry, ++resent_) {
    const auto& [caller, ticket] = retry->second;
    caller->Send(ticket);
  }
  for (auto retry = retries_.begin(); retry != due; retry = retries_.erase(retry))
    retry->second.first->Flush();
  if (!retries_.empty() && !std::exchange(ticking_, true))
    tick_.Set(&queue_, std::chrono::system_clock::now() + kTick, &on_tick_);
}

absl::Status Worker::PlanRetry(Caller& caller, Ticket ticket, const absl::Status& failure) {
  const Target& target = run_.target;
  if (load_.transport == Transport::kClient) return failure;  // The library has done all this.
  if (cancelled_) return absl::DeadlineExceededError("no answer came, long after the last request was sent");
  // A refusal for want of room stays a failure, since that is what a load test looks for.
  std::optional<absl::Duration> pause;
  if (absl::IsUnavailable(failure)) pause = ticket.backoff.Next(failure, target.options.retry_for);
  if (absl::IsNotFound(failure)) {
    ABSL_RETURN_IF_ERROR(run_.restorer.Report(target.workload.probes[ticket.probe], failure));
    pause = kPauseForUpload;
  }
  const absl::Duration now = run_.Now();
  if (!pause || now + *pause - ticket.issued >= load_.timeout) return failure;
  retries_.emplace(now + *pause, std::pair(&caller, ticket));
  return absl::OkStatus();
}

void Worker::OnReply(Caller& caller, const Ticket& ticket, const Reply& reply) {
  mutex_.AssertHeld();
  const Target& target = run_.target;
  const Probe& probe = target.workload.probes[ticket.probe];
  Tally& tally = kinds_[probe.kind];
  if (reply.status.ok()) {
    tally.Add(ticket, reply, run_.Now());
  } else {
    const absl::Status failure = PlanRetry(caller, ticket, reply.status);
    if (failure.ok()) return;
    tally.AddFailure(failure);
    if (absl::IsUnavailable(failure)) run_.stopped = true;
  }
  if (reply.status.ok() && ticket.checked) {
    tally.AddCheck(
        ticket, target.is_right ? target.is_right(ticket.probe, reply.result) : reply.result == probe.answer);
  }
  room_.push_back(&caller);
}

void Worker::OnBroken(Caller& caller, const absl::Status& status) {
  mutex_.AssertHeld();
  run_.stopped = true;
  // Open requests carry the failure. Without any, it would go unseen.
  if (std::ranges::count(room_, &caller) == load_.window) kinds_.front().AddFailure(status);
}

void Worker::Cancel() {
  const absl::MutexLock lock(mutex_);
  cancelled_ = true;
  for (const auto& caller : callers_) caller->Cancel();
}

Counts Worker::counts() const {
  const absl::MutexLock lock(mutex_);
  Counts counts;
  for (const Tally& tally : kinds_) counts += tally.counts();
  return counts;
}

void Worker::Collect(std::vector<Tally>& kinds, Outcome& outcome) const {
  const absl::MutexLock lock(mutex_);
  for (size_t i = 0; i < kinds.size(); ++i) kinds[i].Merge(kinds_[i]);
  outcome.unsent += backlog_;
  outcome.resent += resent_;
}

}  // namespace gemmd::load
