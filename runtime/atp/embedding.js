// `atp.embedding`. The client makes the vectors, and they are kept here, on the script's own heap.

const dot = (a, b) => a.reduce((sum, value, place) => sum + value * b[place], 0);

function similarity(a, b) {
  if (a.length !== b.length) throw new TypeError(`vectors of ${a.length} and ${b.length} numbers cannot be compared`);
  return dot(a, b) / Math.sqrt(dot(a, a) * dot(b, b)) || 0;
}

export function createEmbedding(ask) {
  const stored = [];
  let lastId = 0;

  async function vectorFor(operation, payload) {
    const vector = await ask(`embedding.${operation}`, payload);
    if (!Array.isArray(vector) || !vector.every(Number.isFinite)) throw new TypeError("the client's embed should give an array of numbers");
    return vector;
  }

  async function embed(text, metadata) {
    if (Array.isArray(text)) return Promise.all(text.map((each) => embed(each, metadata)));
    const id = `embedding_${++lastId}`;
    stored.push({ id, text, metadata, embedding: await vectorFor("embed", { text, input: text, ids: [id], metadata }) });
    return id;
  }

  async function search(query, options = {}) {
    const { topK = 5, minSimilarity = 0, filter = {} } = options, wanted = await vectorFor("search", { query, options });
    return stored
      .filter(({ metadata }) => Object.entries(filter).every(([key, value]) => metadata?.[key] === value))
      .map(({ embedding, ...about }) => ({ ...about, similarity: similarity(wanted, embedding) }))
      .filter((hit) => hit.similarity >= minSimilarity)
      .sort((a, b) => b.similarity - a.similarity)
      .slice(0, topK);
  }
  return { embed, search, similarity, getAll: () => [...stored], count: () => stored.length };
}
