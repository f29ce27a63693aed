backend: Cpu
nodes: 2
ranks: 4
order: [0, 2, 1, 3]
nodeOrder: [[birch], [alder]]
buckets:
  net: {parallelism: Sharded, bytes: 1Mi, gatherBytes: 2Mi}
rules:
  - &small {collective: AllReduce, minBytes: 1Ki, maxBytes: 4095, algorithm: Ring, chunkBytes: 32Ki}
  - {<<: *small, collective: AllGather, channels: 2, settings: {nodeOrder: true, streamingSends: false}}
