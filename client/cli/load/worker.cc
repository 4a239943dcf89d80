#include "client/cli/load/worker.h"

#include <sys/prctl.h>

#include <algorithm>
#include <thread>

namespace gemmd::load {
namespace {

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

void Worker::OnReply(Caller& caller, const Ticket& ticket, const Reply& reply) {
  mutex_.AssertHeld();
  const Target& target = run_.target;
  const Probe& probe = target.workload.probes[ticket.probe];
  Tally& tally = kinds_[probe.kind];
  if (cancelled_ && absl::IsCancelled(reply.status)) {
    tally.AddFailure(absl::DeadlineExceededError("no answer came, long after the last request was sent"));
  } else {
    tally.Add(ticket, reply, run_.Now());
  }
  if (reply.status.ok() && ticket.checked) {
    tally.AddCheck(
        ticket, target.is_right ? target.is_right(ticket.probe, reply.result) : reply.result == probe.answer);
  }
  if (absl::IsUnavailable(reply.status)) run_.stopped = true;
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

int64_t Worker::Collect(std::vector<Tally>& kinds) const {
  const absl::MutexLock lock(mutex_);
  for (size_t i = 0; i < kinds.size(); ++i) kinds[i].Merge(kinds_[i]);
  return backlog_;
}

}  // namespace gemmd::load
