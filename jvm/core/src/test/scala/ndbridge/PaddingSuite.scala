package ndbridge

import org.tensorflow.ndarray.{NdArrays, StdArrays}

class PaddingSuite extends munit.FunSuite {
  private def ragged(values: AnyRef, offsets: Long*) =
    NdData.ragged(NdArrays.vectorOf(offsets: _*), values)
  private val numbers = ragged(NdArrays.vectorOf(1, 2, 3), 0, 2, 2, 3)

  test("numbers") {
    assertEquals(
      StdArrays.array2dCopyOf(numbers.padded().ints()).flatten.toSeq,
      Seq(1, 2, 0, 0, 3, 0)
    )
    assertEquals(StdArrays.array2dCopyOf(numbers.padded(3, -1).ints()).last.toSeq, Seq(3, -1, -1))
    assertEquals(StdArrays.array1dCopyOf(numbers.lengths()).toSeq, Seq(2L, 0L, 1L))
    intercept[NdbridgeException](numbers.padded(1, 0))
    intercept[NdbridgeException](numbers.padded(2, 0.5))
  }

  test("a long row loses the side that is named") {
    val rows = ragged(NdArrays.vectorOf(1, 2, 3, 4), 0, 3, 3, 4)
    def cut(side: Truncate) = StdArrays.array2dCopyOf(rows.padded(2, -1, side).ints()).flatten.toSeq
    assertEquals(cut(Truncate.LEFT), Seq(2, 3, -1, -1, 4, -1))
    assertEquals(cut(Truncate.RIGHT), Seq(1, 2, -1, -1, 4, -1))
    intercept[NdbridgeException](rows.padded(-1, 0, Truncate.LEFT))
    intercept[NdbridgeException](rows.values().padded(2, 0, Truncate.LEFT))
  }

  test("a long is taken exactly, and the mask tells items from filler") {
    val (ids, big) = (NdData.of(Seq(Array(1L, 2L, 3L), Array(4L))), (1L << 53) + 1)
    assertEquals(ids.padded(3, big).longs().getLong(1, 2), big)
    assertEquals(
      ids.padded(2, Long.MinValue + 1, Truncate.LEFT).longs().getLong(1, 1),
      -Long.MaxValue
    )
    intercept[NdbridgeException](numbers.padded(2, big))
    assertEquals(
      StdArrays.array2dCopyOf(ids.paddedMask(2)).flatten.toSeq,
      Seq(true, true, true, false)
    )
    assertEquals(ids.paddedMask().shape, ids.padded().longs().shape)
    intercept[NdbridgeException](ids.values().paddedMask())
  }

  test("inner lists, text and sparse rows") {
    val nested = StdArrays.array3dCopyOf(ragged(numbers, 0, 1, 3).padded().ints())
    assertEquals(nested.flatten.flatten.toSeq, Seq(1, 2, 0, 0, 0, 0, 3, 0))
    val words = ragged(NdArrays.vectorOfObjects("a"), 0, 0, 1).padded().strings()
    assertEquals(Seq(0L, 1L).map(words.getObject(_, 0)), Seq("", "a"))
    val rows = NdData.sparse(
      NdArrays.vectorOf(0L, 0L, 1L),
      NdArrays.vectorOf(Array(4L): _*),
      NdArrays.vectorOf(7.0),
      9
    )
    val sparse = ragged(rows, 0, 0, 2).padded().sparseDoubles()
    assertEquals((sparse.shape.asArray.toSeq, sparse.getDouble(1, 1, 4)), (Seq(2L, 2L, 9L), 7.0))
  }
}
