// Which move each round takes. That depends on the election, which docs/election.md describes.
import { randomBytes } from 'node:crypto'
import { digest, hex, range, stream } from './wire.js'

const BUDGET = 16
const CHAIN_LINKS = 32
const LIKE = 100

export class Player {
  seeds = []
  #latestLinks = { ballot: new Map(), seed: new Map() }
  #races = [] // each a list of sides: { id, weight }

  constructor (group, me) {
    this.group = group
    this.me = me
    this.voters = group.members.filter(({ role }) => role !== 'guest')
    this.stages = Math.max(1, Math.ceil(Math.log2(this.voters.length)) - 3) + 3
    this.chains = { ballot: hashChain(me.id), seed: hashChain(me.id) }
  }

  /** The members still in some race. After the last stage, they are the leaders. */
  get candidates () {
    return [...new Set(this.#races.flat().map(({ id }) => id))]
  }

  /** In an election and for a seed, only the candidates and leaders are awaited. */
  move (round) {
    if (round === 0) return ['join', this.chains.ballot[0], this.chains.seed[0], BUDGET]
    if (round <= this.stages) return this.#reveal(this.chains.ballot[round])
    if (this.#isSeedRound(round)) return this.#reveal(this.chains.seed[this.seeds.length + 1])
    // Having nothing to probe, it likes a new object in each deal.
    return ['report', [(this.seeds.length - 1) % this.group.objects.length], [LIKE]]
  }

  /** Takes the timely moves of a closed round, by author. */
  learn (round, moves) {
    if (round === 0) this.#enrol(moves)
    else if (round <= this.stages) this.#runStage(round, this.#validLinks('ballot', moves))
    else if (this.#isSeedRound(round)) this.#drawSeed(this.#validLinks('seed', moves))
  }

  #isSeedRound (round) {
    return (round - this.stages) % 2 === 1
  }

  #reveal (link) {
    return this.candidates.includes(this.me.id) ? ['reveal', link] : null
  }

  #enrol (moves) {
    const joined = this.voters.filter(({ id }) => moves.get(id)?.[0] === 'join')
    for (const { id } of joined) {
      const [, ballotAnchor, seedAnchor] = moves.get(id)
      this.#latestLinks.ballot.set(id, ballotAnchor)
      this.#latestLinks.seed.set(id, seedAnchor)
    }
    this.#races = range(Math.floor(Math.log2(this.voters.length)) + 3)
      .map(() => joined.map(({ id }) => ({ id, weight: 1 })))
  }

  #validLinks (chain, moves) {
    const links = new Map()
    for (const [id, previous] of this.#latestLinks[chain]) {
      const [kind, link] = moves.get(id) ?? []
      if (kind !== 'reveal' || !(link instanceof Uint8Array)) continue
      if (hex(digest('chain link', id, link)) === hex(previous)) links.set(id, link)
    }
    this.#latestLinks[chain] = links // Whoever misses a link is out for good.
    return links
  }

  #runStage (round, links) {
    this.#races = this.#races.map((sides, race) => round === 1 || sides.length > 8
      ? lighterBin(race, sides, links)
      : knockout(race, sides, links, 2 ** (this.stages - round)))
  }

  #drawSeed (links) {
    this.#races = this.#races.map((sides) => sides.filter(({ id }) => links.has(id)))
    const previous = this.seeds.at(-1) ?? Buffer.alloc(0)
    this.seeds.push(digest('seed', previous, ...this.candidates.map((id) => links.get(id))))
  }
}

/** The anchor, and then the links in the order in which they are revealed. */
function hashChain (member) {
  const chain = [randomBytes(32)]
  while (chain.length <= CHAIN_LINKS) chain.unshift(digest('chain link', member, chain[0]))
  return chain
}

function lighterBin (race, sides, links) {
  const [even, odd] = [0, 1].map((bin) =>
    sides.filter(({ id }) => links.has(id) && digest('bin', race, links.get(id))[0] % 2 === bin))
  return even.length === 0 || (odd.length > 0 && odd.length < even.length) ? odd : even
}

function knockout (race, sides, links, matches) {
  const weightOf = (some) => some.reduce((sum, { weight }) => sum + weight, 0)
  return range(matches).flatMap((match) => {
    const entered = sides.filter((_, place) => place % matches === match)
    const revealed = entered.filter(({ id }) => links.has(id))
    if (revealed.length === 0) return []
    const tickets = revealed.flatMap(({ id, weight }) => Array(weight).fill(id))
    const coin = stream('coin', race, ...revealed.map(({ id }) => links.get(id)))
    return [{ id: tickets[coin.below(tickets.length)], weight: weightOf(entered) }]
  })
}
