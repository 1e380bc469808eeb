#include "engine/checks/flaw_words.h"

#include "analysis/wording.h"
#include "engine/checks/kernel_code.h"

namespace hsarr::engine {
namespace {

using analysis::counted;
using FlawKind = isa::Flaw::Kind;

const char* verb(isa::Deed deed) {
  return deed == isa::Deed::reads ? "reads" : deed == isa::Deed::updates ? "atomically changes" : "writes";
}

std::string location(const isa::Flaw& flaw, const FlawTerms& terms) {
  switch (flaw.space) {
    case isa::Space::global:
      return terms.address;
    case isa::Space::registers:
      return flaw.registers;
    default:
      return fmt::format("byte {} of {}", flaw.address, flaw.space == isa::Space::lds ? "LDS" : "private memory");
  }
}

Message bounds_words(const isa::Flaw& flaw, const FlawTerms& terms) {
  Message message = fmt::format("{} {} {} at {}", terms.subject, verb(flaw.party.deed), counted(flaw.size, "byte"),
                                location(flaw, terms));
  message.add(site_text(terms.site));
  if (flaw.kind == FlawKind::outside_segment && flaw.space == isa::Space::lds) {
    message.add(fmt::format("the launch asked for {} of LDS", counted(flaw.limit, "byte")));
  } else if (flaw.kind == FlawKind::outside_segment) {
    message.add(fmt::format("each thread has {} of it", counted(flaw.limit, "byte")));
  } else if (flaw.kind == FlawKind::stack_overflow) {
    message.add(fmt::format("that is a stack overflow: each thread has {}; recurse less, or raise hipLimitStackSize",
                            counted(flaw.limit, "byte")));
  } else if (flaw.kind == FlawKind::cut_by_descriptor) {
    message.add(
        fmt::format("the access is dropped, since the range of its buffer descriptor is {}; that may be a size after a "
                    "32-bit overflow",
                    counted(flaw.limit, "byte")));
  }
  return message;
}

Message unwritten_words(const isa::Flaw& flaw, const FlawTerms& terms) {
  if (flaw.kind == FlawKind::unwritten_read_back) {
    return fmt::format("{} reads back {} that nothing wrote, from {}", terms.subject, counted(flaw.size, "byte"),
                       terms.address);
  }
  Message message(fmt::format("{} reads a value that nothing wrote, {} {}", terms.subject,
                              flaw.space == isa::Space::registers ? "in" : "at", location(flaw, terms)),
                  site_text(terms.site));
  if (flaw.kind == FlawKind::unwritten_result) {
    message.add(fmt::format("it reaches a result of {}, at {}", terms.other_subject, terms.limit));
  } else {
    message.add(fmt::format("it decides {}{} {}", flaw.kind == FlawKind::unwritten_address ? "an address" : "a branch",
                            terms.other_subject == terms.subject ? "" : " of " + terms.other_subject,
                            site_text(terms.other_site)));
  }
  return message;
}

Message race_words(const isa::Flaw& flaw, const FlawTerms& terms) {
  const std::string where =
      location(flaw, terms) +
      (flaw.space == isa::Space::lds ? fmt::format(" (the launch asked for {})", counted(flaw.limit, "byte")) : "");
  Message message(fmt::format("{} {} {}", terms.subject, verb(flaw.party.deed), where), site_text(terms.site));
  if (flaw.kind == FlawKind::lanes_collide) {
    message.add(fmt::format("lane {} stores a different value there by the same instruction", terms.other_site.lane));
    return message;
  }
  const bool is_same_group = terms.site.workgroup == terms.other_site.workgroup;
  message.add(fmt::format("another {} {} it {}", is_same_group ? "wave" : "workgroup", verb(flaw.other->deed),
                          site_text(terms.other_site)));
  message.add(
      flaw.kind == FlawKind::not_waited_for
          ? "a barrier comes between them, but the writer does not wait for its store before that; use __syncthreads()"
      : flaw.kind == FlawKind::not_released
          ? "a flag comes between them, but the writer has no release fence before it sets that"
      : flaw.kind == FlawKind::not_acquired
          ? "a flag comes between them, but the reader has no acquire fence after it sees that"
      : is_same_group ? "no barrier comes between them"
                      : "nothing orders them");
  return message;
}

Message barrier_words(const isa::Flaw& flaw, const FlawTerms& terms) {
  const char* deed = flaw.kind == FlawKind::left_barrier      ? "has left the kernel before"
                     : flaw.kind == FlawKind::skipped_barrier ? "has left, or branches round,"
                                                              : "waits at";
  return {
      fmt::format("in {}, {} {} {}", terms.subject, thread_text(terms.site), deed, code_text(terms.site)),
      flaw.kind == FlawKind::other_barrier
          ? fmt::format("thread {} waits at another barrier, {}", terms.other_site.thread, code_text(terms.other_site))
          : fmt::format("thread {} of its workgroup reaches that barrier", terms.other_site.thread)};
}

Message wait_words(const isa::Flaw& flaw, const FlawTerms& terms) {
  Message message(fmt::format("{} {} {} too soon", terms.subject,
                              flaw.party.deed == isa::Deed::reads ? "reads" : "overwrites", location(flaw, terms)),
                  site_text(terms.site));
  message.add(flaw.kind == FlawKind::unwaited_load
                  ? fmt::format("no s_waitcnt has waited for its load, {}", code_text(terms.other_site))
                  : fmt::format("it is the result of {}, which needs {} before this and has {}; add s_nop",
                                code_text(terms.other_site), counted(flaw.limit, "wait state"), flaw.size));
  return message;
}

Message special_value_words(const isa::Flaw& flaw, const FlawTerms& terms) {
  if (flaw.kind == FlawKind::nan_came_in) {
    Message message(fmt::format("{} read a NaN that came in with the data, at {}", terms.subject, terms.limit),
                    site_text(terms.site));
    message.add(fmt::format("it computed with that by {}, and stored the result at {}", code_text(terms.other_site),
                            terms.address));
    return message;
  }
  return fmt::format("{} made {} {}, and stored it at {}", terms.subject,
                     flaw.kind == FlawKind::nan_made ? "a NaN" : "an infinity from finite values",
                     site_text(terms.site), terms.address);
}

}  // namespace

FindingKind kind_of(const isa::Flaw& flaw) {
  if (flaw.kind <= FlawKind::cut_by_descriptor) return FindingKind::bounds;
  if (flaw.kind <= FlawKind::unwritten_read_back) return FindingKind::uninit;
  if (flaw.kind <= FlawKind::not_acquired) return FindingKind::race;
  if (flaw.kind <= FlawKind::other_barrier) return FindingKind::barrier;
  if (flaw.kind <= FlawKind::early_matrix_result) return FindingKind::wait;
  return flaw.kind == FlawKind::infinity_made ? FindingKind::inf : FindingKind::nan;
}

bool is_hint(const isa::Flaw& flaw) {
  return flaw.kind == FlawKind::cut_by_descriptor || flaw.kind == FlawKind::unwritten_read_back;
}

Message words_for(const isa::Flaw& flaw, const FlawTerms& terms) {
  // clang-format off
  switch (kind_of(flaw)) {
    case FindingKind::bounds: return bounds_words(flaw, terms);
    case FindingKind::uninit: return unwritten_words(flaw, terms);
    case FindingKind::race: return race_words(flaw, terms);
    case FindingKind::barrier: return barrier_words(flaw, terms);
    case FindingKind::wait: return wait_words(flaw, terms);
    default: return special_value_words(flaw, terms);
  }
  // clang-format on
}

}  // namespace hsarr::engine
