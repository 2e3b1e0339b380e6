// Faults for the driver's tests, each written KIND:JOB:POSITION[:ENGINE]. Jobs count from 1, and
// engines from 0.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <optional>
#include <string>
#include <vector>

class Faults {
 public:
  static constexpr const char* kKinds[] = {
      "flip-job",       // Flips bit POSITION on the way to the card.
      "flip-reply",     // Flips bit POSITION on the way back.
      "upset",          // The same under a correct CRC, as a fault inside the card would.
      "lasting",        // An upset in JOB and all later ones, whenever ENGINE computes that bit.
      "short-job",      // Moves only POSITION bytes to the card.
      "short-reply",    // Moves only POSITION bytes back.
      "hang",           // Stops the clock.
      "die",            // Ends the process.
  };

  bool add(const char* text) {
    char kind[16];
    Fault fault;
    const char* form = "%15[a-z-]:%zu:%zu:%zu";
    if (std::sscanf(text, form, kind, &fault.job, &fault.position, &fault.engine) < 2) return false;
    fault.kind = kind;
    faults_.push_back(fault);
    return std::find(std::begin(kKinds), std::end(kKinds), fault.kind) != std::end(kKinds);
  }

  std::optional<size_t> at(const std::string& kind, size_t job) const {
    for (const Fault& fault : faults_) {
      if (fault.kind == kind && fault.job == job) return fault.position;
    }
    return std::nullopt;
  }

  void damage_job(size_t job, std::vector<uint8_t>& bytes) const {
    if (const auto bit = at("flip-job", job)) flip(bytes, *bit);
    if (const auto count = at("short-job", job)) bytes.resize(std::min(bytes.size(), *count / 64 * 64));
  }

  // `engines` has the one that gave each repetition.
  void damage_reply(size_t job, const std::vector<size_t>& engines, std::vector<uint8_t>& bytes) const {
    const auto is_from_its_engine = [&](const Fault& fault) {
      if (engines.empty()) return false;
      // What follows the digests is shorter than a byte for each repetition.
      const size_t repetition = fault.position / 8 / (bytes.size() / engines.size());
      return repetition < engines.size() && engines[repetition] == fault.engine;
    };
    for (const Fault& fault : faults_) {
      const bool passing = fault.kind == "upset" && fault.job == job;
      const bool lasting = fault.kind == "lasting" && fault.job <= job && is_from_its_engine(fault);
      if (!passing && !lasting) continue;
      flip(bytes, fault.position);
      const uint32_t crc = crc32(bytes.data(), bytes.size() - 16);
      std::memcpy(&bytes[bytes.size() - 16], &crc, sizeof crc);
    }
    if (const auto bit = at("flip-reply", job)) flip(bytes, *bit);
    if (const auto count = at("short-reply", job)) bytes.resize(std::min(bytes.size(), *count));
  }

 private:
  struct Fault {
    std::string kind;
    size_t job = 0;
    size_t position = 0;
    size_t engine = 0;
  };

  static void flip(std::vector<uint8_t>& bytes, size_t bit) {
    bytes[bit / 8 % bytes.size()] ^= 1 << bit % 8;
  }

  static uint32_t crc32(const uint8_t* bytes, size_t count) {
    uint32_t crc = ~0u;
    for (size_t bit = 0; bit < 8 * count; bit++) {
      crc = crc >> 1 ^ ((crc ^ bytes[bit / 8] >> bit % 8) & 1 ? 0xedb88320 : 0);
    }
    return ~crc;
  }

  std::vector<Fault> faults_;
};
