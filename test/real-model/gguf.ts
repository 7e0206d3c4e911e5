// Repacks a Llama model from Hugging Face's files as GGUF, the one format that llama.cpp loads.
// Its own converter would need Python and PyTorch.

const ALIGNMENT = 32;
const TENSOR_TYPES = { f32: 0, bf16: 30 };
const TOKEN_TYPES = { normal: 1, control: 3 };

const NAMES = {
  "model.layers": "blk",
  "model.embed_tokens": "token_embd",
  "model.norm": "output_norm",
  input_layernorm: "attn_norm",
  post_attention_layernorm: "ffn_norm",
  "self_attn.q_proj": "attn_q",
  "self_attn.k_proj": "attn_k",
  "self_attn.v_proj": "attn_v",
  "self_attn.o_proj": "attn_output",
  "mlp.gate_proj": "ffn_gate",
  "mlp.up_proj": "ffn_up",
  "mlp.down_proj": "ffn_down",
};

const bytesOf = (array) => Buffer.from(array.buffer);
const u32 = (number) => bytesOf(Uint32Array.of(number));
const u64 = (number) => bytesOf(BigUint64Array.of(BigInt(number)));
const text = (string) => [u64(Buffer.byteLength(string)), Buffer.from(string)];
const padding = (length) => Buffer.alloc(-length & (ALIGNMENT - 1));

// A value of the metadata is the number of its type, and then its bytes.
const whole = (number) => [u32(4), u32(number)];
const signed = (number) => [u32(5), u32(number)];
const real = (number) => [u32(6), bytesOf(Float32Array.of(number))];
const string = (value) => [u32(8), text(value)];
const list = (items) => [u32(9), items[0][0], u64(items.length), items.map(([, bytes]) => bytes)];

/** The GGUF file's pieces, from the parsed `config.json` and `tokenizer.json` and the weights. */
export function toGguf(config, tokenizer, safetensors) {
  const metadata = Object.entries(metadataOf(config, tokenizer));
  const tensors = tensorsOf(config, safetensors);
  let offset = 0;
  const index = tensors.map(({ name, shape, type, data }) => {
    const entry = [
      text(name),
      u32(shape.length),
      shape.toReversed().map(u64),
      u32(type),
      u64(offset),
    ];
    offset += data.length + padding(data.length).length;
    return entry;
  });
  const fields = metadata.map(([key, value]) => [text(key), value]);
  const start = [Buffer.from("GGUF"), u32(3), u64(tensors.length), u64(metadata.length)];
  const header = Buffer.concat([start, fields, index].flat(Infinity));
  return [header, ...tensors.map(({ data }) => data)].flatMap((it) => [it, padding(it.length)]);
}

function metadataOf(config, { model, added_tokens }) {
  const tokens = Object.keys(model.vocab).sort((a, b) => model.vocab[a] - model.vocab[b]);
  const special = new Set(added_tokens.map(({ content }) => content));
  const typeOf = (token) => (special.has(token) ? TOKEN_TYPES.control : TOKEN_TYPES.normal);
  return {
    "general.architecture": string("llama"),
    "llama.block_count": whole(config.num_hidden_layers),
    "llama.context_length": whole(config.max_position_embeddings),
    "llama.embedding_length": whole(config.hidden_size),
    "llama.feed_forward_length": whole(config.intermediate_size),
    "llama.attention.head_count": whole(config.num_attention_heads),
    "llama.attention.head_count_kv": whole(config.num_key_value_heads),
    "llama.attention.layer_norm_rms_epsilon": real(config.rms_norm_eps),
    "llama.rope.freq_base": real(config.rope_theta),
    "tokenizer.ggml.model": string("gpt2"),
    "tokenizer.ggml.pre": string("smollm"),
    "tokenizer.ggml.tokens": list(tokens.map(string)),
    "tokenizer.ggml.token_type": list(tokens.map(typeOf).map(signed)),
    "tokenizer.ggml.merges": list(model.merges.map(string)),
    "tokenizer.ggml.bos_token_id": whole(config.bos_token_id),
    "tokenizer.ggml.eos_token_id": whole(config.eos_token_id),
  };
}

function tensorsOf(config, file) {
  const start = 8 + Number(file.readBigUInt64LE());
  const { __metadata__, ...entries } = JSON.parse(file.subarray(8, start));
  const headSize = config.hidden_size / config.num_attention_heads;
  return Object.entries(entries).map(([source, { shape, data_offsets }]) => {
    const name = Object.entries(NAMES).reduce((it, pair) => it.replace(...pair), source);
    const data = file.subarray(...data_offsets.map((offset) => start + offset));
    if (shape.length === 1) return { name, shape, type: TENSOR_TYPES.f32, data: widened(data) };
    const rows = /attn_[qk]\./.test(name) ? interleaved(data, shape[0], headSize) : data;
    return { name, shape, type: TENSOR_TYPES.bf16, data: rows };
  });
}

/** A bfloat16 is the upper half of a float32. */
function widened(data) {
  return bytesOf(
    Uint32Array.from({ length: data.length / 2 }, (_, n) => data.readUInt16LE(n * 2) << 16),
  );
}

/** The two rows that a position rotates together are half a head apart, and must be neighbours. */
function interleaved(data, count, headSize) {
  const rowBytes = data.length / count;
  const rows = Array.from({ length: count }, (_, row) => {
    const place = row % headSize;
    const source = row - place + (place >> 1) + (place % 2) * (headSize / 2);
    return data.subarray(source * rowBytes, (source + 1) * rowBytes);
  });
  return Buffer.concat(rows);
}
