// Follows the board. Only a quorum's finalization is believed, and what its hash covers.
import { decode } from '@msgpack/msgpack'
import { SIGNATURE_BYTES, VERSION, digest, hex, u64 } from './wire.js'

export class Board {
  height = 0
  round = 0
  isOver = false
  exposed = new Set()
  #finalized
  #blocks = new Map()
  #posts = new Map()
  #moves = new Map() // of the open round, by author

  constructor (group) {
    this.group = group
    this.head = hex(group.id)
    this.nextRounds = group.members.map(() => 0)
    this.#finalized = { slot: 0, hash: this.head }
  }

  /** Throws if the message is malformed or forged. */
  receive (message) {
    if (message instanceof Uint8Array) this.#receivePost(message)
    else if (message[0] === 'contents') message[1].forEach(post => this.receive(post))
    else if (message[0] === 'proposal') this.#receiveBlock(message[1])
    else if (message[0] === 'certificate' && message[1] === 'finalize') {
      this.#receiveFinalization(...message.slice(2))
    }
  }

  /** Seals every finalized block that is whole, and yields each round that closes. */
  * advance () {
    for (const block of this.#unsealed().blocks) {
      if (this.#missingPosts(block).length > 0) return
      for (const { author, round, body } of block.posts.map((hash) => this.#posts.get(hash))) {
        this.nextRounds[author] = round + 1
        if (round === block.round) this.#moves.set(author, readMove(body))
      }
      for (const [hash] of block.forks) this.exposed.add(this.#posts.get(hash).author)
      this.head = block.hash
      this.height += 1
      if (block.closes) {
        this.round += 1
        this.isOver ||= block.ends
        yield { round: block.round, moves: this.#moves, missed: block.missed }
        this.#moves = new Map()
      }
    }
  }

  wanted () {
    const { blocks, missingBlock } = this.#unsealed()
    return missingBlock ? [missingBlock] : blocks.flatMap((block) => this.#missingPosts(block))
  }

  status () {
    const wanted = this.wanted().slice(0, 4096).map((hash) => Buffer.from(hash, 'hex'))
    return ['status', this.height, this.#finalized.slot, this.nextRounds, wanted]
  }

  #receivePost (post) {
    const entry = post.subarray(0, -SIGNATURE_BYTES)
    const [, author, , , , round, body] = decode(entry)
    const signature = post.subarray(-SIGNATURE_BYTES)
    if (!this.group.isSignedBy(this.group.members[author], 'post', entry, signature)) {
      throw new Error('a forged post')
    }
    this.#posts.set(hex(digest('post', post)), { author, round, body })
  }

  #receiveBlock (bytes) {
    const [, slot, , parent, round, closes, posts, forks, , version, ends, missed] = decode(bytes)
    if (version !== VERSION) throw new Error('a block of another version')
    const hash = hex(digest('block', bytes))
    this.#blocks.set(hash, {
      hash,
      slot,
      parent: hex(parent),
      round,
      closes,
      ends,
      missed,
      posts: posts.map(hex),
      forks: forks.map((pair) => pair.map(hex))
    })
  }

  #receiveFinalization (slot, hash, votes) {
    if (slot <= this.#finalized.slot) return
    const payload = Buffer.concat([u64(slot), hash])
    const signatures = new Map(votes)
    const signers = this.group.sealers.filter((sealer) =>
      signatures.has(sealer.id) &&
      this.group.isSignedBy(sealer, 'finalize', payload, signatures.get(sealer.id)))
    if (signers.length < this.group.quorum) throw new Error('a finalization without a quorum')
    this.#finalized = { slot, hash: hex(hash) }
  }

  // A finalization also finalizes its block's ancestors, which may have none of their own.
  #unsealed () {
    const blocks = []
    for (let hash = this.#finalized.hash; hash !== this.head; hash = blocks[0].parent) {
      if (!this.#blocks.has(hash)) return { blocks: [], missingBlock: hash }
      blocks.unshift(this.#blocks.get(hash))
    }
    return { blocks }
  }

  #missingPosts (block) {
    return [...block.posts, ...block.forks.flat()].filter((hash) => !this.#posts.has(hash))
  }
}

function readMove (body) {
  try {
    const move = decode(body)
    return Array.isArray(move) ? move : []
  } catch {
    return [] // The board seals any body.
  }
}
