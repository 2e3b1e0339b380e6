// The Verilated card, driven only through its AXI ports. Its engines are watched, but not touched.
#pragma once

#include <cstdint>
#include <cstdio>
#include <cstring>
#include <deque>
#include <random>
#include <utility>
#include <vector>

#include "Vpicnic_card.h"
#include "Vpicnic_card__Syms.h"
#include "Vpicnic_card___024root.h"

// One DMA transfer in progress.
struct Transfer {
  std::vector<uint8_t> bytes;
  size_t moved = 0;
  bool pending = false;

  bool wants_a_beat() const { return pending && moved < bytes.size(); }
  bool is_complete() const { return pending && moved == bytes.size(); }
};

class Card {
 public:
  static constexpr size_t kBeat = 16;

  Card(uint32_t seed, uint32_t stall_percent) : random_(seed), stall_percent_(stall_percent) {
    top_.aresetn = 0;
    idle(4);
    top_.aresetn = 1;
  }

  uint32_t read(uint32_t address) {
    top_.s_axil_araddr = address & 0xfff;
    handshake(top_.s_axil_arvalid, top_.s_axil_arready);
    const uint32_t value = top_.s_axil_rdata;
    handshake(top_.s_axil_rready, top_.s_axil_rvalid);
    return value;
  }

  void write(uint32_t address, uint32_t value) {
    top_.s_axil_awaddr = address & 0xfff;
    top_.s_axil_wdata = value;
    top_.s_axil_wstrb = 0xf;
    top_.s_axil_wvalid = 1;
    handshake(top_.s_axil_awvalid, top_.s_axil_awready);
    top_.s_axil_wvalid = 0;
    handshake(top_.s_axil_bready, top_.s_axil_bvalid);
  }

  // Runs one cycle, and says whether a beat moved. As with XDMA, the card's output drains only while
  // a read is pending, its tlast ends that read, and our tlast can come anywhere.
  bool stream(Transfer& in, Transfer& out) {
    if (!offered_ && in.wants_a_beat() && !stalls()) {
      offered_ = true;
      std::memcpy(top_.s_axis_tdata.data(), &in.bytes[in.moved], kBeat);
      top_.s_axis_tlast = in.moved + kBeat == in.bytes.size() || stalls();
    }
    top_.s_axis_tvalid = offered_;
    top_.m_axis_tready = out.wants_a_beat() && !stalls();
    settle();

    const bool sent = offered_ && top_.s_axis_tready;
    const bool received = top_.m_axis_tready && top_.m_axis_tvalid;
    if (received) {
      std::memcpy(&out.bytes[out.moved], top_.m_axis_tdata.data(), kBeat);
      out.moved += kBeat;
      if (top_.m_axis_tlast) out.bytes.resize(out.moved);
    }
    rise();

    if (sent) {
      offered_ = false;
      in.moved += kBeat;
      std::memset(top_.s_axis_tdata.data(), 0, kBeat);
    }
    top_.s_axis_tvalid = top_.m_axis_tready = 0;
    return sent || received;
  }

  void idle(int cycles) {
    for (int cycle = 0; cycle < cycles; cycle++) {
      settle();
      rise();
    }
  }

  // For the oldest reply that has not been asked about, the engine that gave each repetition.
  std::vector<size_t> take_engines() {
    if (finished_.empty()) return {};
    const std::vector<size_t> engines = finished_.front();
    finished_.pop_front();
    return engines;
  }

  // Every register, wire and memory of the design, for the test that none keeps a secret.
  void dump(FILE* file) const {
    std::fwrite(top_.rootp->vlSymsp, sizeof(Vpicnic_card__Syms), 1, file);
  }

 private:
  void settle() {
    top_.aclk = 0;
    top_.eval();
  }

  void rise() {
    const uint64_t done = top_.rootp->picnic_card__DOT__done;
    if (done) engines_.push_back(__builtin_ctzll(done));
    if (top_.rootp->picnic_card__DOT__replied) finished_.push_back(std::exchange(engines_, {}));
    top_.aclk = 1;
    top_.eval();
  }

  void handshake(CData& ours, const CData& theirs) {
    ours = 1;
    for (bool done = false; !done; rise()) {
      settle();
      done = theirs;
    }
    ours = 0;
  }

  // Now and then a stall is long enough to back up the engines.
  bool stalls() {
    if (stall_left_ == 0 && random_() % 100 < stall_percent_) {
      stall_left_ = random_() % 64 == 0 ? 400 : 1;
    }
    if (stall_left_ == 0) return false;
    stall_left_--;
    return true;
  }

  Vpicnic_card top_;
  std::mt19937 random_;
  uint32_t stall_percent_;
  uint32_t stall_left_ = 0;
  bool offered_ = false;
  std::vector<size_t> engines_;
  std::deque<std::vector<size_t>> finished_;
};
