#include "emulator/observers/waits.h"

#include <bitset>

#include "emulator/observers/counters.h"

namespace hsarr::isa {
namespace {

// Loads come back in order within each of these, but scalar loads in any.
enum class Counter : u8 { vector, sample, lds, scalar };

struct Writer {
  u64 pc = 0;
  std::string_view name;
  unsigned thread = 0;
};

struct PendingLoad {
  Writer writer;
  Counter counter;
  u64 ticket;
  Registers registers;
  AddressRange lds;  // For a load that goes there.
};

// In wait states: an instruction is one, and s_nop as many as it says.
struct MatrixTiming {
  unsigned passes = 0;  // Until the next product can start.
  unsigned for_arithmetic = 0, for_memory = 0, for_factors = 0;
};

struct PendingProduct {
  Writer writer;
  Registers registers;
  u64 issued;
  MatrixTiming timing;
};

// From the tables of dependencies in the manuals of CDNA 1 to 3 and RDNA 3. Their successors need at least as much.
MatrixTiming timing_of(const Instruction& in) {
  const Target& target = target_of(in.gpu);
  const MatrixShape shape = in.operation->matrix;
  if (target.is_rdna()) return {.for_factors = 1};
  if (in.result.type == Type::f64) return shape.size == 4 ? MatrixTiming{4, 6, 9, 6} : MatrixTiming{8, 11, 18, 11};
  const bool is_cdna3 = target.has(Target::kCdna3Encodings);
  const unsigned passes = shape.size / (is_cdna3 && shape.has_narrow_factors() && shape.blocks == 1 ? 4 : 2);
  if (target.has(Target::kSeparateAccumulators)) return {passes, passes + 2, passes + 2, 4};
  const unsigned states = passes + (is_cdna3 && !shape.has_narrow_factors() ? 2 : 3);
  return {passes, states, states, states};
}

class WaitObserver final : public Observer {
 public:
  WaitObserver(Search& search, const Workgroup& group) : search_(search), waves_(group.waves()) {}

  void before(const Step& step) override {
    step_ = &step;
    step.gang.for_each_wave([&](const WaveView& wave) {
      Pipeline& pipeline = waves_[wave.number];
      pipeline.reached = {};
      if (step.in.operation->has(kWaits)) wait(pipeline, counts_of(step.in));
      if (!pipeline.loads.empty()) check_loads(pipeline, wave);
      if (!pipeline.products.empty() || step.in.operation->has(kMatrix)) check_products(pipeline, wave);
    });
  }

  void access(const Access& access) override {
    Pipeline& pipeline = waves_[access.wave.number];
    (access.space == Space::lds ? pipeline.reached.lds : pipeline.reached.memory) = true;
    if (access.space != Space::lds) return;
    if (step_->in.to_lds) {
      pipeline.reached.lds_bytes = access.extent();
    } else if (has_loads_to_lds_ && access.reads) {
      check_lds(access);
    }
  }

  void after(const Step& step) override {
    if (step.in.format < Format::ds && step.in.format != Format::smem) return;
    step.gang.for_each_wave([&](const WaveView& wave) { issue(waves_[wave.number], wave); });
  }

 private:
  struct Pipeline {
    struct Reached {
      bool lds = false, memory = false;
      AddressRange lds_bytes;
    };

    std::vector<PendingLoad> loads;
    std::bitset<kVectorRegisters + kScc + 1> loading;
    std::array<u64, 4> issued{};  // By Counter.
    Reached reached;              // By the current step.

    std::vector<PendingProduct> products;
    u64 clock = 0, matrix_unit_free = 0, last_pc = 0;

    void mark(const Registers& registers) {
      for (unsigned i = registers.first; i < registers.end(); ++i)
        loading[registers.is_vector ? i : kVectorRegisters + i] = true;
    }
    bool is_loading(const Registers& registers) const {
      for (unsigned i = registers.first; i < registers.end(); ++i) {
        if (loading[registers.is_vector ? i : kVectorRegisters + i]) return true;
      }
      return false;
    }
  };

  static void finish_all_but(Pipeline& pipeline, Counter counter, unsigned count) {
    const auto is_over = [&](const PendingLoad& load) {
      return load.counter == counter && load.ticket + count <= pipeline.issued[static_cast<size_t>(counter)];
    };
    if (std::erase_if(pipeline.loads, is_over) == 0) return;
    pipeline.loading.reset();
    for (const PendingLoad& load : pipeline.loads) pipeline.mark(load.registers);
  }

  static void wait(Pipeline& pipeline, const WaitCounts& counts) {
    if (counts.vector_loads) finish_all_but(pipeline, Counter::vector, *counts.vector_loads);
    if (counts.local) finish_all_but(pipeline, Counter::lds, *counts.local);
    if (counts.samples) finish_all_but(pipeline, Counter::sample, *counts.samples);
    if (counts.ends_scalar_loads) finish_all_but(pipeline, Counter::scalar, 0);
  }

  Writer writer_in(const WaveView& wave) const {
    return {step_->in.pc, step_->in.name, wave.thread(wave.state.first_active_lane())};
  }

  // A flat instruction is counted twice, but its data comes only from where its addresses lead.
  void issue(Pipeline& pipeline, const WaveView& wave) {
    const Step& step = *step_;
    const auto count = [&](Counter counter, unsigned most, bool brings_data) {
      const u64 ticket = ++pipeline.issued[static_cast<size_t>(counter)];
      if (pipeline.loads.size() >= 2 * kMostVectorCount || counter != Counter::scalar)
        finish_all_but(pipeline, counter, most);
      if (!brings_data || (wave.active == 0 && counter != Counter::scalar)) return;
      for (const Registers& registers : step.flow.writes) {
        pipeline.loads.push_back({writer_in(wave), counter, ticket, registers});
        pipeline.mark(registers);
      }
      if (step.in.to_lds) pipeline.loads.push_back({writer_in(wave), counter, ticket, {}, pipeline.reached.lds_bytes});
      has_loads_to_lds_ |= step.in.to_lds;
    };
    const bool is_flat = step.in.name.starts_with("flat_");
    const unsigned most_local = most_local_count(step.in.gpu);
    if (step.in.format == Format::smem) count(Counter::scalar, most_local, true);
    if (step.in.format == Format::ds || is_flat) count(Counter::lds, most_local, !is_flat || pipeline.reached.lds);
    if (is_vector_memory(step) && counts_as_load(step))
      count(counts_as_sample(step) ? Counter::sample : Counter::vector, kMostVectorCount,
            !is_flat || pipeline.reached.memory);
  }

  void report(Flaw::Kind kind, const WaveView& wave, Deed deed, const Writer& writer, auto complete) {
    const Step& step = *step_;
    search_.log.add(*step.gang.turn, {kind, step.in.pc, writer.pc}, 1, [&](Flaw& flaw) {
      flaw.party = search_.subject.party(step.place(wave.thread(wave.state.first_active_lane())), deed);
      flaw.other = search_.subject.party({writer.pc, step.gang.group->id(), writer.thread, std::string(writer.name)},
                                         Deed::writes);
      flaw.space = Space::registers;
      complete(flaw);
    });
  }

  void check_loads(Pipeline& pipeline, const WaveView& wave) {
    const auto check = [&](const Registers& used, Deed deed) {
      if (!pipeline.is_loading(used) || (used.is_vector && wave.active == 0)) return;
      const auto load =
          std::ranges::find_if(pipeline.loads, [&](const PendingLoad& one) { return one.registers.overlaps(used); });
      if (load == pipeline.loads.end()) return;
      report(Flaw::Kind::unwaited_load, wave, deed, load->writer, [&](Flaw& flaw) { flaw.registers = used.name(); });
      // All that follows from one missing wait is one flaw.
      finish_all_but(pipeline, load->counter, pipeline.issued[static_cast<size_t>(load->counter)] - load->ticket);
    };
    for (const Registers& read : step_->flow.reads) check(read, Deed::reads);
    if (step_->flow.unit == Dataflow::Unit::memory || step_->in.format == Format::ds) return;
    for (const Registers& written : step_->flow.writes) check(written, Deed::writes);
  }

  void check_lds(const Access& access) {
    for (const Pipeline& pipeline : waves_) {
      for (const PendingLoad& load : pipeline.loads) {
        for_each_lane(load.lds.size == 0 ? 0 : access.lanes, [&](unsigned lane) {
          if (access.addresses[lane] - load.lds.address >= load.lds.size) return;
          report(Flaw::Kind::unwaited_load, access.wave, Deed::reads, load.writer, [&](Flaw& flaw) {
            flaw.space = Space::lds;
            flaw.address = access.addresses[lane];
          });
        });
      }
    }
  }

  // A product may add to the sums of the one before it at once.
  void check_products(Pipeline& pipeline, const WaveView& wave) {
    const Instruction& in = step_->in;
    const bool is_product = in.operation->has(kMatrix);
    if (is_product) pipeline.clock = std::max(pipeline.clock, pipeline.matrix_unit_free);
    const auto waited = [&](const PendingProduct& product) { return pipeline.clock - product.issued; };
    const auto is_too_soon = [&](const PendingProduct& product) {
      const MatrixTiming& timing = product.timing;
      const unsigned needed = is_product                 ? timing.for_factors
                              : is_vector_alu(in.format) ? timing.for_arithmetic
                                                         : timing.for_memory;
      const auto reads =
          std::span(step_->flow.reads.begin(), is_product ? step_->flow.reads.begin() + 2 : step_->flow.reads.end());
      const auto used =
          std::ranges::find_if(reads, [&](const Registers& read) { return read.overlaps(product.registers); });
      if (waited(product) >= needed || used == reads.end()) return false;
      report(Flaw::Kind::early_matrix_result, wave, Deed::reads, product.writer, [&](Flaw& flaw) {
        flaw.registers = used->name();
        flaw.size = waited(product);
        flaw.limit = needed;
      });
      return true;
    };
    std::erase_if(pipeline.products, [&](const PendingProduct& product) {
      return waited(product) >= std::max(product.timing.for_memory, product.timing.for_factors) || is_too_soon(product);
    });
    if (std::exchange(pipeline.last_pc, in.pc) != in.pc || is_product)
      pipeline.clock += in.name == "s_nop" ? field(in.bits, 0, 4) + 1 : 1;
    if (!is_product) return;
    const MatrixTiming timing = timing_of(in);
    pipeline.products.push_back({writer_in(wave), *step_->flow.writes.begin(), pipeline.clock, timing});
    pipeline.matrix_unit_free = pipeline.clock + std::max(timing.passes, 1U) - 1;
  }

  Search& search_;
  std::vector<Pipeline> waves_;
  const Step* step_ = nullptr;
  bool has_loads_to_lds_ = false;
};

}  // namespace

std::unique_ptr<Search> search_waits(Subject subject) { return std::make_unique<LocalSearch<WaitObserver>>(subject); }

}  // namespace hsarr::isa
