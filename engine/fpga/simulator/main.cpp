// The simulated card: the RTL behind three sockets that stand for XDMA's three device nodes.
//
// Each request is one system call on a node. All numbers are 32 bits, in the host's order.
//
//   descriptor 3, registers   is_write, offset, value  ->  value
//   descriptor 4, to card     length, bytes            ->  count or -errno
//   descriptor 5, from card   length                   ->  count or -errno, bytes
//
// It ends when any of them closes.

#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>

#include <cerrno>
#include <cstdlib>
#include <memory>

#include "card.h"
#include "faults.h"

namespace {

constexpr int kRegisters = 3, kToCard = 4, kFromCard = 5;
constexpr uint32_t kMaxTransfer = 1 << 20;
// With no beat for this long, the card waits for the host, and so we stop its clock.
constexpr int kQuietCycles = 12000;
constexpr int kCyclesBetweenPolls = 128;
// XDMA's default.
constexpr int kTimeoutMilliseconds = 10000;
constexpr const char* kUsage =
    "usage: picnic-card [--seed N] [--stalls PERCENT] [--dump FILE]\n"
    "                   [--fault KIND:JOB:POSITION[:ENGINE]]...\n"
    "picnicd starts this program; see docs/fpga.md.\n";

struct Closed {};

void get(int socket, void* bytes, size_t count) {
  if (count > 0 && recv(socket, bytes, count, MSG_WAITALL) != ssize_t(count)) throw Closed{};
}

void put(int socket, const void* bytes, size_t count) {
  if (send(socket, bytes, count, MSG_NOSIGNAL) != ssize_t(count)) throw Closed{};
}

void answer(int socket, int32_t result) { put(socket, &result, sizeof result); }

class Bridge {
 public:
  Bridge(Card& card, const Faults& faults) : card_(card), faults_(faults) {}

  void serve() {
    for (;;) {
      const bool waited_for = in_.pending || out_.pending;
      const bool running = waited_for && !hung_ && quiet_ < kQuietCycles;
      pollfd sockets[] = {{kRegisters, POLLIN, 0}, {kToCard, POLLIN, 0}, {kFromCard, POLLIN, 0}};
      const int ready = poll(sockets, 3, running ? 0 : waited_for ? kTimeoutMilliseconds : -1);
      if (ready == 0 && !running) time_out();
      if (sockets[0].revents) access_register();
      if (sockets[1].revents) start_job();
      if (sockets[2].revents) start(kFromCard, out_);
      if (ready > 0) quiet_ = 0;
      if (running && !hung_) run();
    }
  }

 private:
  void access_register() {
    uint32_t request[3];
    get(kRegisters, request, sizeof request);
    // A host's access takes far longer than the card's few cycles.
    card_.idle(256);
    if (request[0]) card_.write(request[1], request[2]);
    answer(kRegisters, request[0] ? 0 : card_.read(request[1]));
  }

  void start(int socket, Transfer& transfer) {
    uint32_t length;
    get(socket, &length, sizeof length);
    if (length > kMaxTransfer || transfer.pending) throw Closed{};
    transfer = {std::vector<uint8_t>(length), 0, length > 0 && length % 64 == 0};
    if (socket == kToCard) get(socket, transfer.bytes.data(), length);
    if (!transfer.pending) answer(socket, -EINVAL);
  }

  void start_job() {
    start(kToCard, in_);
    if (!in_.pending) return;
    faults_.damage_job(++jobs_, in_.bytes);
    if (faults_.at("die", jobs_)) raise(SIGKILL);
    if (faults_.at("hang", jobs_)) hung_ = true;
  }

  void run() {
    for (int cycle = 0; cycle < kCyclesBetweenPolls; cycle++) {
      quiet_ = card_.stream(in_, out_) ? 0 : quiet_ + 1;
    }
    if (in_.is_complete()) {
      explicit_bzero(in_.bytes.data(), in_.bytes.size());
      in_.pending = false;
      answer(kToCard, in_.moved);
    }
    if (out_.is_complete()) {
      faults_.damage_reply(++replies_, card_.take_engines(), out_.bytes);
      out_.pending = false;
      // In one piece, so that the driver wakes once, as it would for XDMA.
      const int32_t count = out_.bytes.size();
      const auto* prefix = reinterpret_cast<const uint8_t*>(&count);
      out_.bytes.insert(out_.bytes.begin(), prefix, prefix + sizeof count);
      put(kFromCard, out_.bytes.data(), out_.bytes.size());
    }
  }

  void time_out() {
    hung_ = true;
    if (in_.pending) answer(kToCard, -ETIMEDOUT);
    if (out_.pending) answer(kFromCard, -ETIMEDOUT);
    in_.pending = out_.pending = false;
  }

  Card& card_;
  const Faults& faults_;
  Transfer in_, out_;
  size_t jobs_ = 0, replies_ = 0;
  int quiet_ = 0;
  bool hung_ = false;
};

int usage() {
  std::fputs(kUsage, stderr);
  return 2;
}

}  // namespace

int main(int count, char** arguments) {
  uint32_t seed = 0, stalls = 0;
  Faults faults;
  FILE* dump = nullptr;
  if (count % 2 == 0) return usage();
  for (int i = 1; i < count; i += 2) {
    const std::string flag = arguments[i];
    const char* value = arguments[i + 1];
    if (flag == "--seed") {
      seed = std::strtoul(value, nullptr, 10);
    } else if (flag == "--stalls") {
      stalls = std::strtoul(value, nullptr, 10);
    } else if (flag == "--dump") {
      if (!(dump = std::fopen(value, "wb"))) return usage();
    } else if (flag != "--fault" || !faults.add(value)) {
      return usage();
    }
  }
  if (send(kRegisters, "", 0, MSG_NOSIGNAL) != 0) return usage();

  // This process holds keys, so it leaves no core dump.
  prctl(PR_SET_DUMPABLE, 0);
  const auto card = std::make_unique<Card>(seed, stalls);
  if (dump) card->dump(dump);
  try {
    Bridge(*card, faults).serve();
  } catch (const Closed&) {
    if (dump) {
      card->idle(kCyclesBetweenPolls);
      card->dump(dump);
    }
  }
}
