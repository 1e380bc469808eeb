#include "format/well_formed.h"

#include "format/event.h"

namespace hsarr {
namespace {

// Evaluating the arguments is the check.
template <typename... Fields>
void follow(Fields...) {}

template <typename List>
void follow_items(List list) {
  for (const auto item : list) follow(item);
}

void follow_agent(schema::Agent::Reader agent) { follow(agent.getIsa(), agent.getName(), agent.getPools()); }

void follow_effect(Event event) {
  using E = schema::Event;
  switch (event.which()) {
    case E::PROCESS: {
      const auto process = event.getProcess();
      follow(process.getRun(), process.getRecorder(), process.getHost());
      follow_items(process.getCommand());
      return follow_items(process.getEnvironment());
    }
    case E::START:
      for (const auto agent : event.getStart().getAgents()) follow_agent(agent);
      return follow(event.getStart().getRuntime(), event.getStart().getRuntimeVersion());
    case E::END:
      return follow(event.getEnd().getPeers());
    case E::SHARING:
      return follow(event.getSharing());
    case E::NOTE:
      return follow(event.getNote().getText());
    case E::FAILURE:
      return follow(event.getFailure());
    case E::ALLOCATE:
      return follow(event.getAllocate());
    case E::STORED:
      return follow(event.getStored());
    case E::WRITE:
      return follow(event.getWrite().getData().getBytes(), event.getWrite().getMask().getBytes());
    case E::CHECK:
      return follow(event.getCheck().getExpected().getBytes());
    case E::CREATE_SIGNAL:
      return follow(event.getCreateSignal());
    case E::CHANGE_SIGNAL:
      return follow(event.getChangeSignal());
    case E::WAIT:
      return follow(event.getWait());
    case E::OBSERVE:
      return follow(event.getObserve());
    case E::CREATE_QUEUE:
      return follow(event.getCreateQueue().getComputeUnits());
    case E::PACKET: {
      const auto packet = event.getPacket();
      return follow(packet.getBytes(), packet.getKernargs(), packet.getStack().getBytes(), packet.getUncompared());
    }
    case E::UNRUNG:
      return follow(event.getUnrung());
    case E::COPY: {
      const auto copy = event.getCopy();
      return follow(copy.getDestination(), copy.getSource(), copy.getDependencies());
    }
    case E::FINISHED:
      return follow(event.getFinished().getThrough(), event.getFinished().getOnly());
    case E::CREATE_EXECUTABLE:
      return follow(event.getCreateExecutable());
    case E::DEFINE_VARIABLE:
      return follow(event.getDefineVariable().getName());
    case E::LOAD_CODE:
      for (const auto blob : event.getLoadCode().getFile()) follow(blob.getBytes());
      return;
    default:
      return;
  }
}

// Each of its values has all bits set, or none.
std::vector<uint64_t> plain_call(size_t arguments, bool set) {
  const uint64_t bits = set ? UINT64_MAX : 0;
  EventBuilder builder;
  auto event = builder.start();
  event.setThread(bits);
  event.setTime(bits);
  auto call = event.initCall();
  call.setFunction(bits);
  call.setPhase(static_cast<schema::Call::Phase>(bits));
  call.setResult(bits);
  auto list = call.initArguments(arguments);
  for (size_t i = 0; i < arguments; ++i) list.set(i, bits);
  std::vector<uint64_t> words;
  for_each_word(builder.encode(), sizeof(uint64_t), [&](uint64_t word, size_t) { words.push_back(word); });
  return words;
}

}  // namespace

bool is_plain_call(std::span<const uint64_t> encoded) {
  static const auto forms = [] {
    std::array<std::array<std::vector<uint64_t>, 2>, kRegisterArguments + 1> all;
    for (size_t count = 0; count < all.size(); ++count)
      all[count] = {plain_call(count, false), plain_call(count, true)};
    return all;
  }();
  const size_t arguments = encoded.size() - forms[0][0].size();
  if (arguments >= forms.size()) return false;
  const auto& [clear, set] = forms[arguments];
  uint64_t stray_bits = 0;
  for (size_t i = 0; i < encoded.size(); ++i) stray_bits |= (encoded[i] ^ clear[i]) & (encoded[i] ^ set[i]);
  return stray_bits == 0;
}

bool is_well_formed_event(ByteView encoded) try {
  // Enough to visit each word a few times. Cap'n Proto also charges a word for each item that takes no space.
  const uint64_t words = encoded.size() / sizeof(capnp::word);
  EventReader reader(encoded, 4 * words);
  const Event event = reader.event();
  const auto call = event.getCall();
  follow(call.getArguments(), event.getStack().getBytes());
  follow_items(call.getData());
  follow_effect(event);
  // This also passes through the fields of later releases, and counts twice what two pointers share.
  const capnp::MessageSize size = event.totalSize();
  return size.wordCount <= words && size.capCount == 0;
} catch (const kj::Exception&) {
  return false;
}

}  // namespace hsarr
