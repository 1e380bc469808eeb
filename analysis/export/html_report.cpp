#include "analysis/export/html_report.h"

#include <fmt/core.h>

#include <pugixml.hpp>
#include <sstream>

#include "analysis/export/chart_data.h"
#include "analysis/export/origin_report.h"
#include "analysis/wording.h"
#include "base/text.h"
#include "hsa/kernel_names.h"

namespace hsarr::analysis {
namespace {

constexpr std::string_view kReportPage =
#include "analysis/export/report.html.inc"
    ;

constexpr size_t kMaxKernelRows = 1000;

// Text is set as text, so the library escapes it.
pugi::xml_node add_element(pugi::xml_node parent, const char* tag, const std::string& text = "") {
  pugi::xml_node element = parent.append_child(tag);
  if (!text.empty()) element.text() = text.c_str();
  return element;
}

void add_failure(pugi::xml_node parent, const Finding& failure, const std::string& prefix = "") {
  const std::string where =
      failure.dispatch ? fmt::format(" in dispatch {}, {}", *failure.dispatch, shown_name(failure.kernel)) : "";
  add_element(parent, "h3", printable(prefix + name(failure.kind) + where));
  add_element(parent, "pre", printable_lines(fmt::to_string(fmt::join(failure.message.clauses(), ";\n"))));
  const Detail& detail = failure.detail;
  if (detail.count > 1) add_element(parent, "p", fmt::format("Seen {} times.", detail.count));
  for (const auto& [title, lines] :
       {std::pair("Operands", &detail.operands), std::pair("Arguments", &detail.arguments),
        std::pair("Submitted from", &detail.host_stack), std::pair("Freed from", &detail.freed_from)}) {
    if (!lines->empty())
      add_element(parent, "pre", printable_lines(fmt::format("{}:\n  {}", title, fmt::join(*lines, "\n  "))));
  }
}

void add_verdict(pugi::xml_node parent, const Members& members, const std::vector<Summary>& summaries,
                 const Verdict& verdict) {
  const std::string outcome = verdict.result ? name(verdict.result->outcome) : "not replayed";
  const size_t findings = verdict.result ? verdict.result->findings.size() : 0;
  pugi::xml_node box = add_element(parent, "section");
  box.append_attribute("class") = ("verdict " + (findings == 0 ? outcome : "diverged")).c_str();
  add_element(box, "h2", "Verdict: " + outcome + (findings == 0 ? "" : ", with " + counted(findings, "finding")));
  add_element(box, "p", printable(verdict.circumstances));
  for (size_t place = 0; place < members.size(); ++place) {
    const std::string where = members[place].rank ? fmt::format(", in rank {}", *members[place].rank) : "";
    if (!summaries[place].failure.empty())
      add_element(box, "p", fmt::format("The recorded run met {}{}.", summaries[place].failure, where));
  }
  if (!verdict.result) return;

  const replay::Result& result = *verdict.result;
  add_element(box, "p",
              fmt::format("{} passed and {} failed.{}", counted(result.checks_passed, "check"), result.checks_failed,
                          result.reproduced ? " The replay failed as the recorded run did." : ""));
  if (result.failure) add_failure(box, *result.failure);
  if (verdict.origins) {
    add_element(box, "h3", "Where it came from");
    add_element(box, "pre", printable_lines(origins_text(*verdict.origins)));
  }
  for (const Finding& finding : result.findings) add_failure(box, finding);
  for (const Finding& hint : result.hints) add_failure(box, hint, "hint: ");
  for (const std::string& output : result.device_output) add_element(box, "pre", printable_lines(output));
  for (const std::string& note : result.notes) add_element(box, "p", printable(note));
}

void add_rows(pugi::xml_node parent, const SummaryRows& rows) {
  pugi::xml_node list = add_element(parent, "dl");
  for (const auto& [label, values] : rows) {
    add_element(list, "dt", label);
    for (const std::string& value : values) add_element(list, "dd", value);
  }
}

void add_facts(pugi::xml_node parent, const Summary& summary) { add_rows(parent, summary_rows(summary)); }

void add_kernels(pugi::xml_node parent, const Summary& summary) {
  const Json kernels = summary_json(summary)["kernels"];
  constexpr std::pair<const char*, const char*> kColumns[] = {{"Dispatches", "dispatches"},
                                                              {"Instructions", "instructions"},
                                                              {"VGPRs", "vgprs"},
                                                              {"SGPRs", "sgprs"},
                                                              {"Wave", "wave_size"},
                                                              {"Kernarg bytes", "kernarg_size"},
                                                              {"Group bytes", "group_segment_size"},
                                                              {"Private bytes", "private_segment_size"}};
  pugi::xml_node table = add_element(parent, "table");
  pugi::xml_node head = add_element(table, "tr");
  add_element(head, "th", "Kernel");
  for (const auto& [title, field] : kColumns) add_element(head, "th", title);
  for (size_t i = 0; i < std::min(kernels.size(), kMaxKernelRows); ++i) {
    pugi::xml_node row = add_element(table, "tr");
    const std::string& name = summary.kernels[i].name;
    pugi::xml_node cell = add_element(row, "td", shown_name(name));
    if (shown_name(name) != name) cell.append_attribute("title") = name.c_str();
    for (const auto& [title, field] : kColumns) {
      const Json value = kernels[i].value(field, Json());
      add_element(row, "td", value.is_null() ? "" : value.dump());
    }
  }
  if (kernels.size() > kMaxKernelRows) {
    add_element(parent, "p", fmt::format("`hsarr info` lists {} more.", kernels.size() - kMaxKernelRows));
  }
}

template <typename Fill>
std::string markup(Fill fill) {
  pugi::xml_document document;
  fill(document);
  std::ostringstream text;
  document.print(text, "", pugi::format_raw | pugi::format_no_empty_element_tags);
  return text.str();
}

// With no < in it, nothing can end the script element that it lies in.
std::string script_safe(const Json& json) {
  std::string text;
  for (const char letter : json.dump())
    text += letter == '<' ? std::string_view("\\u003c") : std::string_view(&letter, 1);
  return text;
}

}  // namespace

std::string html_report(const Members& members, const std::vector<Summary>& summaries, const Verdict& verdict,
                        const Job* job) {
  const std::string file_name =
      std::filesystem::path(summaries[0].path).filename().native() + (job ? " and its peers" : "");
  const auto for_each_rank = [&](auto add_part) {
    return markup([&](pugi::xml_node root) {
      for (size_t place = 0; place < members.size(); ++place) {
        if (members[place].rank) add_element(root, "h3", fmt::format("Rank {}", *members[place].rank));
        add_part(root, summaries[place]);
      }
    });
  };
  const std::string of_job = job ? markup([&](pugi::xml_node root) { add_rows(root, job_rows(*job, summaries)); }) : "";
  const std::map<std::string_view, std::string> parts = {
      {"title", markup([&](pugi::xml_node root) { add_element(root, "title", file_name); })},
      {"heading", markup([&](pugi::xml_node root) { add_element(root, "h1", file_name); })},
      {"verdict", markup([&](pugi::xml_node root) { add_verdict(root, members, summaries, verdict); })},
      {"facts", of_job + for_each_rank(add_facts)},
      {"kernels", for_each_rank(add_kernels)},
      {"charts", script_safe(chart_data(members))}};
  // In the page, a part's name stands between two @.
  std::string page;
  for (const std::string_view piece : split(kReportPage, "@")) page += parts.contains(piece) ? parts.at(piece) : piece;
  return page;
}

}  // namespace hsarr::analysis
