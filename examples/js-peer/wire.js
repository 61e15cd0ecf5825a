// Hashes, signatures and the genesis, as docs/reference/wire-format.md defines them.
import { createCipheriv, createHash, createPublicKey, sign, verify } from 'node:crypto'
import { decode, encode } from '@msgpack/msgpack'
import { ed25519 } from '@noble/curves/ed25519.js'

export const EPOCH = 0 // An exposed member never sees a later one.
export const VERSION = 2
export const SIGNATURE_BYTES = 64
const POINT_BYTES = 32

export const pack = (value) => Buffer.from(encode(value))
export const hex = (bytes) => Buffer.from(bytes).toString('hex')
export const range = (length) => Array.from({ length }, (_, index) => index)

export function u32 (number) {
  const bytes = Buffer.alloc(4)
  bytes.writeUInt32BE(number)
  return bytes
}

export function u64 (number) {
  const bytes = Buffer.alloc(8)
  bytes.writeBigUInt64BE(BigInt(number))
  return bytes
}

export function digest (...labelAndParts) {
  const hash = createHash('sha256')
  for (const part of labelAndParts) {
    const bytes = typeof part === 'number' ? u64(part) : Buffer.from(part)
    hash.update(u32(bytes.length)).update(bytes)
  }
  return hash.digest()
}

export function stream (...labelAndParts) {
  const cipher = createCipheriv('chacha20', digest(...labelAndParts), Buffer.alloc(16))
  const read = (length) => cipher.update(Buffer.alloc(length))
  return {
    below: (bound) => Number(BigInt(`0x${hex(read(16).reverse())}`) % BigInt(bound)),
    permutation (length) {
      const words = range(length).map(() => read(4).readUInt32LE())
      return range(length).sort((left, right) => words[left] - words[right])
    }
  }
}

function isWeakPoint (bytes) {
  try {
    return ed25519.Point.fromBytes(bytes).isSmallOrder()
  } catch {
    return true // It is not on the curve, or not in canonical form.
  }
}

export class Group {
  constructor (genesis) {
    const [version, , members, objects, , paper, timing, rings] = decode(genesis)
    if (version > VERSION || paper !== null) {
      throw new Error('this peer knows only versions up to 2 and the adaptive strategy')
    }
    this.id = digest('group', genesis)
    this.members = members.map(([name, key, role], id) => ({ id, name, key, role }))
    this.sealers = this.members.filter(({ role }) => role === 'sealer')
    this.quorum = this.sealers.length - Math.floor((this.sealers.length - 1) / 3)
    this.objects = objects
    this.gossipDelayMs = timing[0]
    this.rings = rings
  }

  neighboursOf (member) {
    const overlay = stream('overlay', this.id)
    const ids = range(this.rings).flatMap(() => {
      const ring = overlay.permutation(this.members.length)
      const place = ring.indexOf(member.id)
      return [ring.at(place - 1), ring[(place + 1) % ring.length]]
    })
    return this.members.filter(({ id }) => id !== member.id && ids.includes(id))
  }

  sign (privateKey, kind, payload) {
    return sign(null, this.#signedBytes(kind, payload), privateKey)
  }

  isSignedBy (member, kind, payload, signature) {
    // OpenSSL takes such points and libsodium does not, so peers would disagree about a post.
    if (isWeakPoint(member.key) || isWeakPoint(signature.subarray(0, POINT_BYTES))) return false
    const x = Buffer.from(member.key).toString('base64url')
    const publicKey = createPublicKey({ format: 'jwk', key: { kty: 'OKP', crv: 'Ed25519', x } })
    return verify(null, this.#signedBytes(kind, payload), publicKey, signature)
  }

  #signedBytes (kind, payload) {
    return Buffer.concat([Buffer.from(`lightbin/1 ${kind}\0`), this.id, u64(EPOCH), payload])
  }
}
