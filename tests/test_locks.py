import weakref

from tb_ckpt_plugin.locks import lock_for


def test_a_key_has_one_lock_for_as_long_as_it_is_in_use():
    held = lock_for(("file", 1))
    with held:
        assert lock_for(("file", 1)).locked()
        assert not lock_for(("file", 2)).locked()
    remembered = weakref.ref(held)
    del held
    assert remembered() is None
