// The sizes of one security level, which the macro PICNIC_LEVEL chooses: 1, 3 or 5.
//
// Byte i of a byte string is bits 8i to 8i + 7 of its vector, as in Keccak and AXI.
package picnic_pkg;
  localparam int Level = `PICNIC_LEVEL;

  // The specification's table 2.
  localparam int BlockBits = Level == 1 ? 129 : Level == 3 ? 192 : 255;
  localparam int Repetitions = Level == 1 ? 250 : Level == 3 ? 419 : 601;
  localparam int SeedBits = Level == 1 ? 128 : Level == 3 ? 192 : 256;
  localparam int RateBits = Level == 1 ? 1344 : 1088;
  localparam int DigestBits = 2 * SeedBits;
  localparam int SaltBits = 256;
  localparam int Gates = 4 * BlockBits;
  localparam int Parties = 16;
  localparam int BlockBytes = (BlockBits + 7) / 8;
  localparam int GateBytes = (Gates + 7) / 8;

  // A repetition's permutations on the last party's core: its tape, then its commitment.
  localparam int TapeSteps = (2 * Gates + RateBits - 1) / RateBits;
  localparam int Steps = TapeSteps + (8 + SeedBits + 8 * GateBytes + SaltBits + 32) / RateBits + 1;

  // The streams, in beats of 128 bits. docs/card.md has the layouts.
  localparam int ContextBeats = 12;
  localparam int SeedBeats = (SeedBits + 127) / 128;
  localparam int JobBeats = 1 + ContextBeats + Repetitions * SeedBeats + 1;
  localparam int ResultBeats = 2 * DigestBits / 128;
  localparam int ReplyBeats = (Repetitions * ResultBeats + 2 + 3) / 4 * 4;
  localparam logic [63:0] JobMagic = 64'h626f_6a63_6e63_6970;  // "picncjob"
  localparam logic [31:0] ReplyMagic = 32'h796c_7072;  // "rply"

  localparam logic [2:0] Done = 3'd0;
  localparam logic [2:0] BadMagic = 3'd1;
  localparam logic [2:0] BadLevel = 3'd2;
  localparam logic [2:0] BadLength = 3'd3;
  localparam logic [2:0] BadCrc = 3'd4;
endpackage
