// Reads a response from standard input, in spans of argv[1] bytes, and prints what it found.
// argv[2] and argv[3] are the request's path and If-Range.
#include <iostream>
#include <iterator>

#include "http_program.h"

int main(int, char** arguments) {
  const std::string response(std::istreambuf_iterator<char>(std::cin), {});
  const Parsed found =
      parse_response(response, std::stoi(arguments[1]), arguments[2], arguments[3]);
  const Headers& headers = found.headers;
  const char* const charsets[] = {"none", "utf-8", "windows-1252", "unknown"};
  const char* const matches[] = {"absent", "same", "different"};
  std::cout << "status=" << (found.status == Status::kUnfinished ? "cut" : name_of(found.status))
            << "\nhttp=" << headers.status << "\ncharset=" << charsets[int(found.page.charset.kind)]
            << "\nlabel=" << found.page.charset.label << "\ncompressed=" << headers.is_compressed
            << "\nvalidator=" << found.page.validator.text
            << "\nmatch=" << matches[int(headers.validator_match)]
            << "\nrange=" << headers.has_range << " " << headers.range.first << " "
            << headers.range.last << " " << headers.range.whole_length
            << "\nurl=" << std::string(found.url.text, found.url.length) << "\naddress=" << std::hex
            << found.url.address << std::dec << ":" << found.url.port << "\n\n"
            << found.body;
}
