#include "model/envelope.hpp"

#include <array>

#include "base/files.hpp"

namespace sapwood {
namespace {

constexpr size_t kMagicBytes = 8;
constexpr size_t kLengthAt = kMagicBytes + sizeof(uint32_t);
constexpr size_t kHeaderBytes = kLengthAt + sizeof(uint64_t);
constexpr size_t kChecksumBytes = sizeof(uint32_t);

// The CRC-32 of zlib and PNG.
uint32_t checksum(std::string_view bytes) {
  static constexpr auto kTable = [] {
    std::array<uint32_t, 256> table{};
    for (uint32_t byte = 0; byte < 256; ++byte) {
      uint32_t crc = byte;
      for (int bit = 0; bit < 8; ++bit) crc = crc >> 1 ^ (crc & 1 ? 0xedb88320 : 0);
      table[byte] = crc;
    }
    return table;
  }();
  uint32_t crc = ~uint32_t{0};
  for (const char byte : bytes) crc = crc >> 8 ^ kTable[(crc ^ static_cast<uint8_t>(byte)) & 0xff];
  return ~crc;
}

}  // namespace

// Validates the header of a file of `size` bytes, and returns its format version.
uint32_t Envelope::check_header(std::string_view header, uint64_t size) const {
  if (size == 0 || !magic.starts_with(header.substr(0, kMagicBytes))) {
    fail("this is not a Sapwood ", noun, " file.");
  }
  if (size < kHeaderBytes + kChecksumBytes)
    fail("the ", noun, " file is damaged: it is cut short.");
  ByteReader in(header.substr(kMagicBytes));
  const auto found = in.fixed<uint32_t>();
  if (found == 0 || found > version) {
    fail("the ", noun, " file has format version ", found, ", and this Sapwood reads up to ",
         version, ". Upgrade Sapwood; if it is the newest, the file is damaged.");
  }
  if (const auto length = in.fixed<uint64_t>(); length != size) {
    fail("the ", noun, " file is damaged: it should have ", length, " bytes, and has ", size, ".");
  }
  return found;
}

std::string Envelope::seal(FunctionRef<void(ByteWriter&)> write) const {
  ByteWriter out;
  out.bytes() = magic;
  out.fixed(version);
  out.fixed<uint64_t>(0);  // the length, once it is known
  write(out);
  const uint64_t length = out.bytes().size() + kChecksumBytes;
  std::memcpy(&out.bytes()[kLengthAt], &length, sizeof length);
  out.fixed(checksum(out.bytes()));
  return std::move(out.bytes());
}

void Envelope::open(std::string_view bytes, FunctionRef<void(ByteReader&, uint32_t)> read) const {
  const uint32_t found = check_header(bytes, bytes.size());
  const std::string_view summed = bytes.substr(0, bytes.size() - kChecksumBytes);
  try {
    if (checksum(summed) != ByteReader(bytes.substr(summed.size())).fixed<uint32_t>()) {
      fail("its checksum does not match.");
    }
    ByteReader in(summed.substr(kHeaderBytes));
    read(in, found);
    if (!in.at_end()) fail("it has bytes to spare.");
  } catch (const InvalidInput& fault) {
    fail("the ", noun, " file is damaged: ", fault.what());
  }
}

std::string Envelope::bytes_of(const std::filesystem::path& path) const {
  const std::string header = read_file(path, kHeaderBytes);
  const uint64_t size = std::filesystem::file_size(path);
  check_header(header, size);
  return read_file(path, size);
}

}  // namespace sapwood
